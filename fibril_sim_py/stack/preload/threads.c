/* Brings each new thread into the schedule, and takes it out when it ends. */
#include "schedule.h"

typedef struct {
  void *(*function)(void *);
  void *argument;
  Thread *thread;
} Start;

static pthread_key_t exit_key;
static bool has_exit_key;

static Thread *find_thread(pthread_t handle) {
  EACH_THREAD(thread) {
    if (process_of(thread) == process && pthread_equal(thread->handle, handle)) return thread;
  }
  return NULL;
}

/* Other keys' destructors need the turn too, so this puts itself off until the last round. */
static void leave_schedule(void *round) {
  if ((intptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(exit_key, (char *)round + 1);
    return;
  }
  if (!is_scheduled()) return;
  wake(private_key((void *)self->handle), INT_MAX);
  begin_change();
  Thread *thread = self;
  uint64_t signals = thread->process_signals;
  remove_thread(thread);
  for (int number = 1; signals; number++, signals >>= 1) {
    if (signals & 1) post_signal(process, number);
  }
  if (thread->tid != process->pid) { /* The first thread lingers until its process ends. */
    world->leaving_pid = process->pid;
    world->leaving_tid = thread->tid;
  }
  is_exempt = true;
  self = NULL;
  hand_over();
}

void adopt_first_thread(Thread *thread) {
  self = thread;
  thread->tid = gettid();
  thread->handle = pthread_self();
  if (!has_exit_key) has_exit_key = !pthread_key_create(&exit_key, leave_schedule);
  pthread_setspecific(exit_key, (void *)1);
}

static void *run_thread(void *argument) {
  Start start = *(Start *)argument;
  self = start.thread;
  self->tid = gettid();
  await_turn();
  end_change();
  free(argument);
  pthread_setspecific(exit_key, (void *)1);
  take_signals();
  return start.function(start.argument);
}

EXPORTED int pthread_create(pthread_t *handle, const pthread_attr_t *options,
                            void *(*function)(void *), void *argument) {
  if (!is_scheduled()) return real.pthread_create(handle, options, function, argument);
  Start *start = malloc(sizeof *start);
  if (!start) return EAGAIN;
  begin_change();
  Thread *thread = add_thread(process, mix(self->identity, self->children++));
  end_change();
  *start = (Start){function, argument, thread};
  int error = thread ? real.pthread_create(handle, options, run_thread, start) : EAGAIN;
  begin_change();
  if (!error) {
    thread->handle = *handle;
    make_ready(thread);
  } else if (thread) {
    remove_thread(thread);
  }
  end_change();
  if (error) free(start);
  return error;
}

static bool has_left(void *handle) { return !find_thread(*(pthread_t *)handle); }

static int join(pthread_t handle, void **result, int64_t deadline_ns) {
  if (pthread_equal(handle, pthread_self())) return EDEADLK;
  Key key = private_key((void *)handle);
  if (wait_until(has_left, &handle, key, deadline_ns, CANCELLABLE) != SATISFIED) return ETIMEDOUT;
  return real.pthread_join(handle, result);
}

EXPORTED int pthread_join(pthread_t handle, void **result) {
  return is_scheduled() ? join(handle, result, NEVER) : real.pthread_join(handle, result);
}

EXPORTED int pthread_clockjoin_np(pthread_t handle, void **result, clockid_t clock,
                                  const struct timespec *time) {
  if (!is_scheduled()) return real.pthread_clockjoin_np(handle, result, clock, time);
  return join(handle, result, deadline_from_time(clock, time));
}

EXPORTED int pthread_timedjoin_np(pthread_t handle, void **result, const struct timespec *time) {
  return pthread_clockjoin_np(handle, result, CLOCK_REALTIME, time);
}

EXPORTED int pthread_tryjoin_np(pthread_t handle, void **result) {
  if (!is_scheduled()) return real.pthread_tryjoin_np(handle, result);
  int error = join(handle, result, 0);
  return error == ETIMEDOUT ? EBUSY : error;
}

/* The thread finds the request when it wakes, if its wait is a cancellation point. */
EXPORTED int pthread_cancel(pthread_t handle) {
  if (is_scheduled()) {
    begin_change();
    Thread *thread = find_thread(handle);
    if (thread) make_ready(thread);
    end_change();
  }
  return real.pthread_cancel(handle);
}

EXPORTED int pthread_kill(pthread_t handle, int number) {
  Thread *thread = is_scheduled() ? find_thread(handle) : NULL;
  if (!thread || thread == self || thread->state == OUTSIDE || number <= 0 || number >= NSIG) {
    return real.pthread_kill(handle, number);
  }
  begin_change();
  thread->thread_signals |= (uint64_t)1 << (number - 1);
  make_ready(thread);
  end_change();
  return 0;
}
