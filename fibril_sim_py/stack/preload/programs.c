/* Starts programs so that they load this library and find the world, whatever their environment. */
#include <stdarg.h>

#include "processes.h"

#define PRELOAD "LD_PRELOAD="
#define WORLD WORLD_VARIABLE "="

/* Stands for one call that starts a program. */
typedef struct {
  const char *file;
  char *const *arguments;
  bool searches_path;
  pid_t *child; /* It is NULL for an `exec`. */
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *options;
} Program;

static bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

static int spawn_on_machine(const Program *program, char *const *environment) {
  return (program->searches_path ? real.posix_spawnp : real.posix_spawn)(
      program->child, program->file, program->actions, program->options, program->arguments,
      environment);
}

static int exec_on_machine(const Program *program, char *const *environment) {
  return (program->searches_path ? real.execvpe : real.execve)(program->file, program->arguments,
                                                               environment);
}

static int spawn_in_world(const Program *program, char *const *environment) {
  Thread *thread = book_child();
  if (!thread) return EAGAIN;
  process_of(thread)->is_loading = true;
  world->is_spawning = true;
  int error = spawn_on_machine(program, environment);
  start_child(thread, error ? -1 : *program->child);
  return error;
}

/* The thread keeps the turn, and is the first thread of the new program. */
static int exec_in_world(const Program *program, char *const *environment) {
  take_signals();
  Thread *first = NULL;
  EACH_THREAD(thread) {
    if (process_of(thread) == process && thread->tid == process->pid) first = thread;
  }
  if (first) first->tid = self->tid;
  self->tid = process->pid;
  self->identity = mix(self->identity, self->children); /* Its random bytes must not come again. */
  process->is_loading = true;
  exec_on_machine(program, environment);
  process->is_loading = false;
  self->tid = gettid();
  if (first) first->tid = process->pid;
  return -1;
}

/* A forked child may call this, so it takes no memory from the heap. */
static int start(const Program *program, char *const *given) {
  if (!is_scheduled()) return (program->child ? spawn_on_machine : exec_on_machine)(program, given);
  size_t count = 0;
  const char *libraries = "";
  for (; given && given[count]; count++) {
    if (starts_with(given[count], PRELOAD)) libraries = given[count] + strlen(PRELOAD);
  }
  char preload[strlen(PRELOAD) + strlen(libraries) + strlen(library_path) + 2];
  char world_entry[sizeof WORLD + sizeof world_path];
  char *end = stpcpy(stpcpy(preload, PRELOAD), libraries);
  if (!strstr(libraries, library_path)) strcpy(stpcpy(end, *libraries ? ":" : ""), library_path);
  strcpy(stpcpy(world_entry, WORLD), world_path);
  char *environment[count + 3], **next = environment;
  for (size_t index = 0; index < count; index++) {
    char *entry = given[index];
    if (!starts_with(entry, PRELOAD) && !starts_with(entry, WORLD)) *next++ = entry;
  }
  *next++ = preload;
  *next++ = world_entry;
  *next = NULL;
  return (program->child ? spawn_in_world : exec_in_world)(program, environment);
}

static int spawn(bool searches_path, pid_t *pid, const char *file,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *options,
                 char *const *arguments, char *const *environment) {
  pid_t unused;
  Program program = {file, arguments, searches_path, pid ? pid : &unused, actions, options};
  return start(&program, environment);
}

EXPORTED int posix_spawn(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *options, char *const arguments[],
                         char *const environment[]) {
  return spawn(false, pid, file, actions, options, arguments, environment);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *options, char *const arguments[],
                          char *const environment[]) {
  return spawn(true, pid, file, actions, options, arguments, environment);
}

EXPORTED int execve(const char *file, char *const arguments[], char *const environment[]) {
  return start(&(Program){.file = file, .arguments = arguments}, environment);
}

EXPORTED int execvpe(const char *file, char *const arguments[], char *const environment[]) {
  return start(&(Program){.file = file, .arguments = arguments, .searches_path = true},
               environment);
}

EXPORTED int execv(const char *file, char *const arguments[]) {
  return execve(file, arguments, environ);
}

EXPORTED int execvp(const char *file, char *const arguments[]) {
  return execvpe(file, arguments, environ);
}

static int exec_list(const char *file, const char *first, va_list *rest, bool searches_path,
                     bool has_environment) {
  va_list copy;
  va_copy(copy, *rest);
  size_t count = 1;
  while (va_arg(copy, char *)) count++;
  va_end(copy);
  char *arguments[count + 1];
  arguments[0] = (char *)first;
  for (size_t index = 1; index <= count; index++) arguments[index] = va_arg(*rest, char *);
  char *const *environment = has_environment ? va_arg(*rest, char **) : environ;
  return (searches_path ? execvpe : execve)(file, arguments, environment);
}

#define DEFINE_EXEC_LIST(name, searches_path, has_environment)                  \
  EXPORTED int name(const char *file, const char *first, ...) {                 \
    va_list rest;                                                               \
    va_start(rest, first);                                                      \
    int result = exec_list(file, first, &rest, searches_path, has_environment); \
    va_end(rest);                                                               \
    return result;                                                              \
  }
DEFINE_EXEC_LIST(execl, false, false)
DEFINE_EXEC_LIST(execlp, true, false)
DEFINE_EXEC_LIST(execle, false, true)
