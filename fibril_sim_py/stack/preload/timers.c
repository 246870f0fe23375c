/* Replaces the kernel's timers for the stack: `alarm`, `timer_create` and `timerfd_create`.
 *
 * One scheduled thread in each process, started with its first timer, sleeps until the next is due.
 * An eventfd stands in for a timerfd, since both are read as a count.
 */
#include <sys/eventfd.h>

#include "schedule.h"

enum { MAX_TIMERS = 256 };

typedef struct {
  bool is_used;
  bool is_armed;
  bool has_pending_signal;
  clockid_t clock;
  int descriptor; /* It is -1 for a timer that notifies by `event`. */
  struct sigevent event;
  int64_t due_ns;
  int64_t interval_ns;
} Timer;

static Timer timers[MAX_TIMERS];
static Timer *alarm_timer;
static int timer_count; /* No timer from this one on is in use. */
static bool has_thread;

static void *notify_by_call(void *argument) {
  struct sigevent event = *(struct sigevent *)argument;
  free(argument);
  event.sigev_notify_function(event.sigev_value);
  return NULL;
}

static bool start_detached(void *(*function)(void *), void *argument) {
  sigset_t all, old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, function, argument);
  pthread_sigmask(SIG_SETMASK, &old, NULL);
  if (!error) pthread_detach(thread);
  return !error;
}

static void expire(Timer *timer) {
  int64_t expiries =
      timer->interval_ns ? 1 + (process_now_ns() - timer->due_ns) / timer->interval_ns : 1;
  timer->due_ns += expiries * timer->interval_ns;
  timer->is_armed = timer->interval_ns;
  if (timer->descriptor >= 0) {
    eventfd_write(timer->descriptor, (eventfd_t)expiries);
  } else if (timer->event.sigev_notify == SIGEV_THREAD) {
    struct sigevent *event = malloc(sizeof *event);
    if (event) *event = timer->event;
    if (event && !start_detached(notify_by_call, event)) free(event);
  } else if (timer->event.sigev_notify != SIGEV_NONE) {
    timer->has_pending_signal = true;
    kill(getpid(), timer->event.sigev_signo);
  }
}

/* A handler finds its timer by the signal's value, which a plain `kill` does not carry. */
bool raise_timer_signals(int number, pid_t tid) {
  bool has_raised = false;
  for (Timer *timer = timers; timer < timers + timer_count; timer++) {
    if (!timer->has_pending_signal || timer->event.sigev_signo != number) continue;
    timer->has_pending_signal = false;
    siginfo_t info = {.si_signo = number, .si_code = SI_TIMER};
    info.si_value = timer->event.sigev_value;
    if (tid) {
      real.syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, number, &info);
    } else {
      real.syscall(SYS_rt_sigqueueinfo, getpid(), number, &info);
    }
    has_raised = true;
  }
  return has_raised;
}

static void *run_timers(void *unused) {
  for (;;) {
    Timer *next = NULL;
    for (Timer *timer = timers; timer < timers + timer_count; timer++) {
      if (timer->is_armed && (!next || timer->due_ns < next->due_ns)) next = timer;
    }
    if (next && next->due_ns <= process_now_ns()) {
      expire(next);
    } else {
      expect(private_key(timers));
      wait_for_wake(private_key(timers), next ? next->due_ns : NEVER);
    }
  }
  return unused;
}

static Timer *add_timer(clockid_t clock, int descriptor, struct sigevent event) {
  int index = 0;
  while (index < timer_count && timers[index].is_used) index++;
  if (!has_thread) has_thread = start_detached(run_timers, NULL);
  if (index == MAX_TIMERS || !has_thread) return NULL;
  if (index == timer_count) timer_count++;
  timers[index] =
      (Timer){.is_used = true, .clock = clock, .descriptor = descriptor, .event = event};
  return &timers[index];
}

static int get_timer(const Timer *timer, struct itimerspec *setting) {
  int64_t left_ns = timer->due_ns - process_now_ns();
  setting->it_value = to_timespec(!timer->is_armed ? 0 : left_ns > 0 ? left_ns : MICROSECOND);
  setting->it_interval = to_timespec(timer->interval_ns);
  return 0;
}

static int set_timer(Timer *timer, bool is_absolute, const struct itimerspec *setting,
                     struct itimerspec *old) {
  struct itimerspec given = *setting; /* `old` may point to the same memory. */
  const struct timespec *value = &given.it_value;
  if (!is_valid_duration(value) || !is_valid_duration(&given.it_interval)) return fail(EINVAL);
  if (old) get_timer(timer, old);
  timer->is_armed = value->tv_sec || value->tv_nsec;
  timer->due_ns =
      is_absolute ? deadline_from_time(timer->clock, value) : deadline_from_duration(value);
  int64_t interval_ns = from_timespec(&given.it_interval);
  timer->interval_ns = interval_ns == NEVER ? 0 : interval_ns;
  wake(private_key(timers), 1);
  return 0;
}

void forget_timers(void) {
  memset(timers, 0, (size_t)timer_count * sizeof *timers);
  timer_count = 0;
  alarm_timer = NULL;
  has_thread = false;
}

/* Timers with a descriptor */

static Timer *timer_of_descriptor(int descriptor) {
  for (Timer *timer = timers; timer < timers + timer_count; timer++) {
    if (timer->is_used && timer->descriptor == descriptor) return timer;
  }
  return NULL;
}

void forget_timer_descriptor(int descriptor) {
  Timer *timer = timer_of_descriptor(descriptor);
  if (timer) *timer = (Timer){0};
}

EXPORTED int timerfd_create(int clock, int flags) {
  if (!is_scheduled()) return real.timerfd_create(clock, flags);
  int descriptor = eventfd(0, flags); /* The two take the same flags. */
  if (descriptor < 0 || add_timer(clock, descriptor, (struct sigevent){0})) return descriptor;
  machine_close(descriptor);
  return fail(EMFILE);
}

EXPORTED int timerfd_settime(int descriptor, int flags, const struct itimerspec *setting,
                             struct itimerspec *old) {
  Timer *timer = is_scheduled() ? timer_of_descriptor(descriptor) : NULL;
  if (!timer) return real.timerfd_settime(descriptor, flags, setting, old);
  eventfd_t expiries; /* Those of the old setting are dropped. */
  if (real.ppoll(&(struct pollfd){descriptor, POLLIN, 0}, 1, &(struct timespec){0, 0}, NULL) > 0) {
    eventfd_read(descriptor, &expiries);
  }
  return set_timer(timer, flags & TFD_TIMER_ABSTIME, setting, old);
}

EXPORTED int timerfd_gettime(int descriptor, struct itimerspec *setting) {
  Timer *timer = is_scheduled() ? timer_of_descriptor(descriptor) : NULL;
  return timer ? get_timer(timer, setting) : real.timerfd_gettime(descriptor, setting);
}

/* POSIX timers. The simulator's stay the machine's, since a test's time limit is one. */

static Timer *timer_of_id(timer_t id) {
  uintptr_t offset = (uintptr_t)id - (uintptr_t)timers;
  return is_scheduled() && offset < sizeof timers ? id : NULL;
}

EXPORTED int timer_create(clockid_t clock, struct sigevent *event, timer_t *id) {
  bool is_of_time = clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME;
  if (!is_in_stack() || !is_of_time) return real.timer_create(clock, event, id);
  struct sigevent usual = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
  *id = add_timer(clock, -1, event ? *event : usual);
  return *id ? 0 : fail(EAGAIN);
}

EXPORTED int timer_settime(timer_t id, int flags, const struct itimerspec *setting,
                           struct itimerspec *old) {
  Timer *timer = timer_of_id(id);
  if (!timer) return real.timer_settime(id, flags, setting, old);
  return set_timer(timer, flags & TIMER_ABSTIME, setting, old);
}

EXPORTED int timer_gettime(timer_t id, struct itimerspec *setting) {
  Timer *timer = timer_of_id(id);
  return timer ? get_timer(timer, setting) : real.timer_gettime(id, setting);
}

EXPORTED int timer_getoverrun(timer_t id) {
  return timer_of_id(id) ? 0 : real.timer_getoverrun(id);
}

EXPORTED int timer_delete(timer_t id) {
  Timer *timer = timer_of_id(id);
  if (!timer) return real.timer_delete(id);
  *timer = (Timer){0};
  return 0;
}

/* The alarm */

EXPORTED int getitimer(__itimer_which_t which, struct itimerval *setting) {
  if (!is_in_stack() || which != ITIMER_REAL) return real.getitimer(which, setting);
  struct itimerspec exact = {0};
  if (alarm_timer) get_timer(alarm_timer, &exact);
  TIMESPEC_TO_TIMEVAL(&setting->it_value, &exact.it_value);
  TIMESPEC_TO_TIMEVAL(&setting->it_interval, &exact.it_interval);
  return 0;
}

EXPORTED int setitimer(__itimer_which_t which, const struct itimerval *setting,
                       struct itimerval *old) {
  if (!is_in_stack() || which != ITIMER_REAL) return real.setitimer(which, setting, old);
  struct itimerspec exact;
  TIMEVAL_TO_TIMESPEC(&setting->it_value, &exact.it_value);
  TIMEVAL_TO_TIMESPEC(&setting->it_interval, &exact.it_interval);
  if (old) getitimer(which, old);
  if (!alarm_timer && !timerisset(&setting->it_value)) return 0;
  if (!alarm_timer && timer_create(CLOCK_MONOTONIC, NULL, (timer_t *)&alarm_timer)) return -1;
  return set_timer(alarm_timer, false, &exact, NULL);
}

EXPORTED unsigned alarm(unsigned seconds) {
  struct itimerval setting = {.it_value.tv_sec = seconds}, old = {0};
  setitimer(ITIMER_REAL, &setting, &old);
  return (unsigned)old.it_value.tv_sec + (old.it_value.tv_usec > 0);
}
