/* Replaces `poll`, `select` and `epoll_wait`. The kernel says what is ready, and we wait. */
#include "schedule.h"

static const struct timespec AT_ONCE = {0, 0};

typedef struct Poll {
  int (*look)(struct Poll *);
  int result;
  int count;
  struct pollfd *requests;
  int descriptor;
  struct epoll_event *events;
  fd_set *sets[3];
  fd_set wanted[3];
} Poll;

static bool has_result(void *argument) {
  Poll *poll = argument;
  poll->result = poll->look(poll);
  return poll->result;
}

static int await_result(Poll *poll, const struct timespec *timeout, const sigset_t *mask) {
  if (timeout && !is_valid_duration(timeout)) return fail(EINVAL);
  sigset_t old;
  Outcome outcome = INTERRUPTED;
  if (!mask || !swap_signal_mask(mask, &old)) {
    int64_t deadline_ns = deadline_from_duration(timeout);
    outcome = wait_until(has_result, poll, DESCRIPTORS_KEY, deadline_ns, INTERRUPTIBLE);
  }
  if (mask) swap_signal_mask(&old, NULL);
  if (outcome == SATISFIED) charge_poll(); /* A descriptor at its end is ready again and again. */
  return outcome == INTERRUPTED ? fail(EINTR) : poll->result;
}

static int look_with_poll(Poll *poll) {
  return real.ppoll(poll->requests, (nfds_t)poll->count, &AT_ONCE, NULL);
}

EXPORTED int ppoll(struct pollfd *requests, nfds_t count, const struct timespec *timeout,
                   const sigset_t *mask) {
  if (!is_scheduled()) return real.ppoll(requests, count, timeout, mask);
  Poll poll = {.look = look_with_poll, .requests = requests, .count = (int)count};
  return await_result(&poll, timeout, mask);
}

EXPORTED int poll(struct pollfd *requests, nfds_t count, int timeout_ms) {
  struct timespec timeout = to_timespec(timeout_ms * MILLISECOND);
  return ppoll(requests, count, timeout_ms < 0 ? NULL : &timeout, NULL);
}

EXPORTED int __poll_chk(struct pollfd *requests, nfds_t count, int timeout_ms, size_t room) {
  if (count > room / sizeof *requests) abort();
  return poll(requests, count, timeout_ms);
}

EXPORTED int __ppoll_chk(struct pollfd *requests, nfds_t count, const struct timespec *timeout,
                         const sigset_t *mask, size_t room) {
  if (count > room / sizeof *requests) abort();
  return ppoll(requests, count, timeout, mask);
}

static size_t set_size(int count) {
  return ((size_t)count + NFDBITS - 1) / NFDBITS * sizeof(fd_mask);
}

/* Each look clears the sets, so they are filled again first. */
static int look_with_select(Poll *poll) {
  for (int index = 0; index < COUNT_OF(poll->sets); index++) {
    if (poll->sets[index]) memcpy(poll->sets[index], &poll->wanted[index], set_size(poll->count));
  }
  return real.pselect(poll->count, poll->sets[0], poll->sets[1], poll->sets[2], &AT_ONCE, NULL);
}

EXPORTED int pselect(int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
                     const struct timespec *timeout, const sigset_t *mask) {
  if (!is_scheduled() || count < 0) {
    return real.pselect(count, readable, writable, exceptional, timeout, mask);
  }
  Poll poll = {.look = look_with_select, .sets = {readable, writable, exceptional}};
  poll.count = count < FD_SETSIZE ? count : FD_SETSIZE;
  for (int index = 0; index < COUNT_OF(poll.sets); index++) {
    if (poll.sets[index]) memcpy(&poll.wanted[index], poll.sets[index], set_size(poll.count));
  }
  return await_result(&poll, timeout, mask);
}

EXPORTED int select(int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
                    struct timeval *timeout) {
  if (!is_scheduled()) return real.select(count, readable, writable, exceptional, timeout);
  if (!timeout) return pselect(count, readable, writable, exceptional, NULL, NULL);
  struct timespec duration = {timeout->tv_sec + timeout->tv_usec / 1000000,
                              timeout->tv_usec % 1000000 * MICROSECOND};
  int64_t deadline_ns = deadline_from_duration(&duration);
  int result = pselect(count, readable, writable, exceptional, &duration, NULL);
  int64_t left_ns = deadline_ns - process_now_ns(); /* Linux gives back the time that is left. */
  duration = to_timespec(left_ns > 0 ? left_ns : 0);
  TIMESPEC_TO_TIMEVAL(timeout, &duration);
  return result;
}

static int look_with_epoll(Poll *poll) {
  return real.epoll_pwait(poll->descriptor, poll->events, poll->count, 0, NULL);
}

EXPORTED int epoll_pwait(int descriptor, struct epoll_event *events, int count, int timeout_ms,
                         const sigset_t *mask) {
  if (!is_scheduled()) return real.epoll_pwait(descriptor, events, count, timeout_ms, mask);
  Poll poll = {.look = look_with_epoll, .descriptor = descriptor, .events = events, .count = count};
  struct timespec timeout = to_timespec(timeout_ms * MILLISECOND);
  return await_result(&poll, timeout_ms < 0 ? NULL : &timeout, mask);
}

EXPORTED int epoll_wait(int descriptor, struct epoll_event *events, int count, int timeout_ms) {
  return epoll_pwait(descriptor, events, count, timeout_ms, NULL);
}

/* Another thread may be waiting on the set, as asio's does while this wakes it. */
EXPORTED int epoll_ctl(int descriptor, int operation, int member, struct epoll_event *event) {
  bool is_virtual = is_scheduled();
  int result = (int)real.syscall(SYS_epoll_ctl, descriptor, operation, member, event);
  if (is_virtual && !result) {
    begin_change();
    wake_pollers(process);
    end_change();
  }
  return result;
}
