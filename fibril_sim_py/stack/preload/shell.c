/* Replaces `system`, `popen` and a piped `stdin`, for which the C library would wait unseen. */
#include "schedule.h"

enum { MAX_OPEN_COMMANDS = 64 };

static struct {
  FILE *stream;
  pid_t pid;
} open_commands[MAX_OPEN_COMMANDS];

static pid_t start_shell(const char *command, const posix_spawn_file_actions_t *actions) {
  pid_t pid;
  char *arguments[] = {"sh", "-c", (char *)command, NULL};
  int error = posix_spawn(&pid, "/bin/sh", actions, NULL, arguments, environ);
  return error ? fail(error) : pid;
}

static int status_at_end(pid_t pid) {
  int status;
  return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? -1 : status;
}

EXPORTED int system(const char *command) {
  if (!is_scheduled() || !command) return real.system(command);
  pid_t pid = start_shell(command, NULL);
  return pid < 0 ? -1 : status_at_end(pid);
}

/* An ordinary stream would wait inside the C library, unseen. These call our functions. */
static ssize_t read_stream(void *descriptor, char *buffer, size_t size) {
  return read((int)(intptr_t)descriptor, buffer, size);
}

static ssize_t write_stream(void *descriptor, const char *buffer, size_t size) {
  return write((int)(intptr_t)descriptor, buffer, size);
}

static int close_stream(void *descriptor) { return close((int)(intptr_t)descriptor); }

FILE *open_scheduled_stream(int descriptor, const char *mode) {
  cookie_io_functions_t functions = {read_stream, write_stream, NULL, close_stream};
  FILE *stream = fopencookie((void *)(intptr_t)descriptor, mode, functions);
  if (!stream) return NULL;
  stream->_fileno = descriptor; /* This is what `fileno` gives. */
  stream->_wide_data = NULL;    /* `freopen` would follow the mark that stands here. */
  return stream;
}

void schedule_standard_input(void) {
  struct stat status;
  if (fstat(STDIN_FILENO, &status) || !S_ISFIFO(status.st_mode)) return;
  FILE *stream = open_scheduled_stream(STDIN_FILENO, "r");
  if (stream) stdin = stream;
}

static int find_open_command(const FILE *stream) {
  for (int index = 0; index < MAX_OPEN_COMMANDS; index++) {
    if (open_commands[index].stream == stream) return index;
  }
  return -1;
}

EXPORTED FILE *popen(const char *command, const char *mode) {
  if (!is_scheduled()) return real.popen(command, mode);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC)) return NULL;
  int theirs = mode[0] == 'r' ? STDOUT_FILENO : STDIN_FILENO, ours = 1 - theirs;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[theirs], theirs);
  pid_t pid = start_shell(command, &actions);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[theirs]);
  int index = pid < 0 ? -1 : find_open_command(NULL);
  FILE *stream = index < 0 ? NULL : open_scheduled_stream(ends[ours], mode[0] == 'r' ? "r" : "w");
  if (!stream) {
    close(ends[ours]);
    if (pid > 0) errno = EMFILE;
    return NULL;
  }
  open_commands[index].stream = stream;
  open_commands[index].pid = pid;
  return stream;
}

EXPORTED int pclose(FILE *stream) {
  int index = is_scheduled() ? find_open_command(stream) : -1;
  if (index < 0) return real.pclose(stream);
  pid_t pid = open_commands[index].pid;
  open_commands[index].stream = NULL;
  fclose(stream);
  return status_at_end(pid);
}
