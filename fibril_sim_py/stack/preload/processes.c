/* Books a place in the schedule for each new process, waits for processes, and removes the dead. */
#include <sys/resource.h>

#include "processes.h"

static THREAD_LOCAL Thread *forked_thread;  /* The child of the `fork` in progress becomes this. */
static THREAD_LOCAL Thread *forking_thread; /* This is `self`, while the C library forks. */

Thread *book_child(void) {
  begin_change();
  Process *child = add_process();
  /* What the simulator starts must not depend on which of its threads does so. */
  uint64_t identity =
      is_simulator() ? mix(world->next_launch.seed++, 0) : mix(self->identity, self->children++);
  Thread *thread = child ? add_thread(child, identity) : NULL;
  if (child && !thread) child->is_used = false;
  end_change();
  return thread;
}

void start_child(Thread *thread, pid_t pid) {
  begin_change();
  Process *child = process_of(thread);
  if (pid > 0) {
    thread->tid = pid;
    child->pid = pid;
    make_ready(thread);
  } else {
    remove_thread(thread);
    child->is_used = false;
  }
  world->is_spawning = false;
  if (pid > 0 &&
      child->is_loading) { /* It runs already, so nothing else may until it has loaded. */
    thread->rank = 0;
    park(READY, NEVER);
  }
  end_change();
}

/* This handler is registered early, so it runs after the others, which may wait for locks. */
static void before_fork(void) {
  if (is_scheduled()) forking_thread = begin_hold();
}

static void after_fork_in_parent(void) {
  if (forking_thread) end_hold(forking_thread);
  forking_thread = NULL;
}

static void after_fork_in_child(void) {
  Thread *thread = forked_thread;
  if (forking_thread && !thread) note(NOT_LOADED, process, "", 0); /* `daemon` forks unseen. */
  forked_thread = forking_thread = NULL;
  forget_timers();
  if (!thread) {
    world = NULL;
    return;
  }
  process = process_of(thread);
  self = thread;
  is_exempt = false;
  await_turn();
  end_change();
  adopt_first_thread(thread);
  restart_seeded_bytes();
  note_progress();
}

void watch_forks(void) { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

EXPORTED pid_t fork(void) {
  if (!is_scheduled()) return real.fork();
  Thread *thread = forked_thread = book_child();
  if (!thread) return fail(EAGAIN);
  pid_t pid = real.fork();
  forked_thread = NULL;
  if (pid) start_child(thread, pid);
  return pid;
}

/* A child that borrowed its parent's memory could not wait for a turn of its own. */
EXPORTED pid_t vfork(void) { return fork(); }

/* `ctypes.util.find_library` runs this static program, which only prints the linker's cache. */
static bool is_ldconfig(pid_t pid) {
  char path[32], name[32];
  snprintf(path, sizeof path, "/proc/%d/comm", pid);
  read_start(path, name, sizeof name);
  return !strncmp(name, "ldconfig", strlen("ldconfig"));
}

void remove_process(Process *dead) {
  /* The kernel tells the parent under a lock that this takes, so that is over afterwards. */
  siginfo_t unused;
  real.syscall(SYS_waitid, P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT, NULL);
  if (dead->is_loading && !is_ldconfig(dead->pid)) note(NOT_LOADED, dead, "", 0);
  EACH_THREAD(thread) {
    if (process_of(thread) == dead) {
      remove_thread(thread);
    } else if (is_shared_key(thread->key)) { /* The dead may have held a robust mutex. */
      make_ready(thread);
    }
  }
  dead->is_used = false;
  Process *parent = find_process(dead->parent_pid);
  if (parent) post_signal(parent, SIGCHLD);
  free_closed_endpoints();
  wake_pollers(NULL);
}

typedef struct {
  idtype_t type;
  id_t id;
  int options;
} Children;

static bool has_news_of_child(void *argument) {
  Children *children = argument;
  siginfo_t info = {0};
  int options = children->options | WNOHANG | WNOWAIT;
  return real.waitid(children->type, children->id, &info, options) || info.si_pid;
}

/* Waits until the real call would return at once. Gives false if a signal came first. */
static bool await_child(Children children) {
  int64_t deadline_ns = children.options & WNOHANG ? 0 : NEVER;
  Outcome outcome =
      wait_until(has_news_of_child, &children, DESCRIPTORS_KEY, deadline_ns, RESTARTABLE);
  return outcome != INTERRUPTED;
}

EXPORTED int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
  if (is_scheduled() && !await_child((Children){type, id, options})) return fail(EINTR);
  return real.waitid(type, id, info, options);
}

EXPORTED pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
  if (is_scheduled()) {
    idtype_t type = pid > 0 ? P_PID : pid == -1 ? P_ALL : P_PGID;
    id_t id = (id_t)(pid ? abs(pid) : getpgrp());
    if (!await_child((Children){type, id, options | WEXITED})) return fail(EINTR);
  }
  return real.wait4(pid, status, options, usage);
}

EXPORTED pid_t wait3(int *status, int options, struct rusage *usage) {
  return wait4(-1, status, options, usage);
}

EXPORTED pid_t waitpid(pid_t pid, int *status, int options) {
  return wait4(pid, status, options, NULL);
}

EXPORTED pid_t wait(int *status) { return wait4(-1, status, 0, NULL); }
