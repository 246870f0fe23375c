/* Delivers signals in turn.
 *
 * A signal from one scheduled process to another is only noted. The thread that is to take it
 * raises it on itself once it has the turn. A signal from the kernel or from outside may find a
 * thread that is parked. So every handler is wrapped, and the wrapper puts such a signal off in the
 * same way.
 */
#include "schedule.h"

static struct sigaction actions[NSIG]; /* These are the actions that the program has asked for. */
static THREAD_LOCAL Handled handled;

static uint64_t bit_of(int number) { return (uint64_t)1 << (number - 1); }

static bool has_handler(const struct sigaction *action) {
  return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool is_fault(int number, const siginfo_t *info) {
  bool may_be = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
  return may_be && info->si_code > 0;
}

static void on_signal(int number, siginfo_t *info, void *context) {
  uint32_t turn = self ? self->turn : RUNNING;
  if (turn != RUNNING && turn != REVOKED && !is_fault(number, info)) {
    if (number == SIGCHLD && info->si_code > 0) return; /* `remove_process` sends it in turn. */
    self->thread_signals |= bit_of(number);
    world->has_news = true;
    return;
  }
  struct sigaction action = actions[number];
  if ((unsigned)action.sa_flags & SA_RESETHAND) signal(number, SIG_DFL);
  if (action.sa_flags & SA_SIGINFO) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
  Handled kind = action.sa_flags & SA_RESTART ? RESTARTING_HANDLER : INTERRUPTING_HANDLER;
  if (kind > handled) handled = kind;
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  is_scheduled();
  if (number <= 0 || number >= NSIG) return fail(EINVAL);
  struct sigaction previous = actions[number], wrapped, installed;
  if (world && action && has_handler(action)) {
    actions[number] = wrapped = *action;
    wrapped.sa_sigaction = on_signal;
    wrapped.sa_flags = (int)((unsigned)(action->sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    action = &wrapped;
  }
  if (real.sigaction(number, action, &installed)) return -1;
  if (old) *old = installed.sa_sigaction == on_signal ? previous : installed;
  return 0;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, old;
  return sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

void wrap_signal_handlers(void) {
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (!sigaction(number, NULL, &action) && has_handler(&action)) sigaction(number, &action, NULL);
  }
}

/* Offers a signal to the oldest thread made after `serial`, or else leaves it to the kernel. */
static void offer(Process *target, int number, uint64_t serial) {
  Thread *oldest = NULL;
  EACH_THREAD(thread) {
    if (process_of(thread) != target || thread->serial <= serial) continue;
    if (thread->state != OUTSIDE && (!oldest || thread->serial < oldest->serial)) oldest = thread;
  }
  if (oldest) {
    oldest->process_signals |= bit_of(number);
    make_ready(oldest);
  } else {
    if (target != process || !raise_timer_signals(number, 0)) real.kill(target->pid, number);
    wake_pollers(target); /* One of them may be in `sigwait`, or read a signalfd. */
  }
}

void post_signal(Process *target, int number) {
  if (number == SIGKILL) {
    real.kill(target->pid, SIGKILL);
    while (!has_ended(target->pid)) machine_sleep(100 * MICROSECOND);
    remove_process(target);
  } else if (number == SIGSTOP) {
    target->is_stopped = target != &world->processes[SIMULATOR];
  } else {
    if (number == SIGCONT) target->is_stopped = false;
    offer(target, number, 0);
  }
}

Handled take_signals(void) {
  if (!self->process_signals && !self->thread_signals) return NO_HANDLER;
  int saved_errno = errno;
  uint64_t for_process = atomic_exchange(&self->process_signals, 0);
  uint64_t for_thread = atomic_exchange(&self->thread_signals, 0);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  handled = NO_HANDLER;
  for (int number = 1; number < NSIG; number++) {
    if (!((for_process | for_thread) & bit_of(number))) continue;
    if (for_thread & bit_of(number) || !sigismember(&blocked, number)) {
      pid_t tid = gettid();
      if (!raise_timer_signals(number, tid)) real.syscall(SYS_tgkill, getpid(), tid, number);
    } else {
      begin_change();
      offer(process, number, self->serial);
      end_change();
    }
  }
  errno = saved_errno;
  return handled;
}

static bool is_addressed(const Process *member, pid_t pid) {
  return pid > 0 ? member->pid == pid : getpgid(member->pid) == (pid ? -pid : getpgrp());
}

EXPORTED int kill(pid_t pid, int number) {
  if (!is_scheduled() || number <= 0 || number >= NSIG || pid == -1) return real.kill(pid, number);
  bool is_for_others = false, is_for_us = is_addressed(process, pid);
  begin_change();
  EACH_PROCESS(member) {
    if (member == process || !is_addressed(member, pid)) continue;
    is_for_others = true;
    post_signal(member, number);
  }
  if (is_for_us) post_signal(process, number);
  if (process->is_stopped) park(READY, NEVER);
  end_change();
  take_signals();
  return is_for_others || is_for_us ? 0 : real.kill(pid, number);
}

EXPORTED int killpg(pid_t group, int number) {
  return group < 0 ? fail(EINVAL) : kill(-group, number);
}

bool swap_signal_mask(const sigset_t *mask, sigset_t *old) {
  handled = NO_HANDLER;
  pthread_sigmask(SIG_SETMASK, mask, old);
  return handled != NO_HANDLER;
}

EXPORTED int sigsuspend(const sigset_t *mask) {
  if (!is_scheduled()) return real.sigsuspend(mask);
  sigset_t old;
  if (!swap_signal_mask(mask, &old)) wait_until(NULL, NULL, NO_KEY, NEVER, INTERRUPTIBLE);
  swap_signal_mask(&old, NULL);
  return fail(EINTR);
}

EXPORTED int pause(void) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  return sigsuspend(&mask);
}

typedef struct {
  const sigset_t *wanted;
  siginfo_t *info;
  int number;
} SignalWait;

static bool has_signal(void *argument) {
  SignalWait *wait = argument;
  wait->number = real.sigtimedwait(wait->wanted, wait->info, &(struct timespec){0, 0});
  return wait->number > 0;
}

EXPORTED int sigtimedwait(const sigset_t *wanted, siginfo_t *info, const struct timespec *timeout) {
  if (!is_scheduled()) return real.sigtimedwait(wanted, info, timeout);
  SignalWait wait = {wanted, info, 0};
  int64_t deadline_ns = deadline_from_duration(timeout);
  Outcome outcome = wait_until(has_signal, &wait, DESCRIPTORS_KEY, deadline_ns, INTERRUPTIBLE);
  return outcome == SATISFIED ? wait.number : fail(outcome == TIMED_OUT ? EAGAIN : EINTR);
}

EXPORTED int sigwaitinfo(const sigset_t *wanted, siginfo_t *info) {
  return sigtimedwait(wanted, info, NULL);
}

EXPORTED int sigwait(const sigset_t *wanted, int *number) {
  do {
    *number = sigwaitinfo(wanted, NULL);
  } while (*number < 0 && errno == EINTR);
  return *number < 0 ? errno : 0;
}
