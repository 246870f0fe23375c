/* Replaces `syscall`, through which C++ and Rust wait on futexes, and builds barriers on those. */
#include <linux/futex.h>
#include <stdarg.h>

#include "schedule.h"

static Key key_of(const volatile void *word, int operation) {
  return operation & FUTEX_PRIVATE_FLAG ? private_key(word) : shared_key(word);
}

static long futex_wait(_Atomic uint32_t *word, Key key, uint32_t value, int64_t deadline_ns) {
  expect(key);
  if (*word != value) {
    set_key(self, NO_KEY);
    return fail(EAGAIN);
  }
  Outcome outcome = wait_for_wake(key, deadline_ns);
  return outcome == SATISFIED ? 0 : fail(outcome == TIMED_OUT ? ETIMEDOUT : EINTR);
}

static long futex(_Atomic uint32_t *word, int operation, uint32_t value,
                  const struct timespec *time, long second_word, long bits) {
  bool is_virtual = is_scheduled();
  int command = operation & FUTEX_CMD_MASK;
  if (world) {
    Key key = key_of(word, operation);
    clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if (is_virtual && command == FUTEX_WAIT) {
      return futex_wait(word, key, value, deadline_from_duration(time));
    }
    if (is_virtual && command == FUTEX_WAIT_BITSET) {
      return futex_wait(word, key, value, deadline_from_time(clock, time));
    }
    if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
      int woken = wake(key, command == FUTEX_WAKE && value < INT_MAX ? (int)value : INT_MAX);
      long others = real.syscall(SYS_futex, word, operation, value, time, second_word, bits);
      return others < 0 ? others : others + woken;
    }
    /* The kernel compares or changes the word. All that wait here then wake, some spuriously. */
    if (command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE || command == FUTEX_WAKE_OP) {
      long woken = real.syscall(SYS_futex, word, operation, value, time, second_word, bits);
      if (woken < 0) return woken;
      woken += wake(key, INT_MAX);
      if (command == FUTEX_WAKE_OP) woken += wake(key_of((void *)second_word, operation), INT_MAX);
      return woken;
    }
  }
  return real.syscall(SYS_futex, word, operation, value, time, second_word, bits);
}

/* The kernel takes six arguments, whatever the caller has passed. */
__attribute__((no_sanitize("address"))) EXPORTED long syscall(long number, ...) {
  long argument[6];
  va_list list;
  va_start(list, number);
  for (int index = 0; index < COUNT_OF(argument); index++) argument[index] = va_arg(list, long);
  va_end(list);
  is_scheduled();
  switch (number) {
    case SYS_futex:
      return futex((void *)argument[0], (int)argument[1], (uint32_t)argument[2],
                   (void *)argument[3], argument[4], argument[5]);
    case SYS_getrandom:
      return getrandom((void *)argument[0], (size_t)argument[1], (unsigned)argument[2]);
    case SYS_clock_gettime:
      return clock_gettime((clockid_t)argument[0], (void *)argument[1]);
    default:
      return real.syscall(number, argument[0], argument[1], argument[2], argument[3], argument[4],
                          argument[5]);
  }
}

/* This takes the place of the C library's barrier, whose waiting cannot be told from its state. */
typedef struct {
  _Atomic uint32_t round;
  _Atomic uint32_t arrived;
  _Atomic uint32_t leaving; /* So many threads of the last round have yet to read `round`. */
  uint32_t count;
  int private_flag;
} Barrier;

_Static_assert(sizeof(Barrier) <= sizeof(pthread_barrier_t), "a barrier must fit its type");

EXPORTED int pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *options,
                                  unsigned count) {
  int sharing = PTHREAD_PROCESS_PRIVATE;
  if (options) pthread_barrierattr_getpshared(options, &sharing);
  if (!count) return EINVAL;
  int private_flag = sharing == PTHREAD_PROCESS_PRIVATE ? FUTEX_PRIVATE_FLAG : 0;
  *(Barrier *)barrier = (Barrier){.count = count, .private_flag = private_flag};
  return 0;
}

EXPORTED int pthread_barrier_wait(pthread_barrier_t *opaque) {
  Barrier *barrier = (Barrier *)opaque;
  uint32_t round = barrier->round;
  barrier->leaving++;
  bool is_last = ++barrier->arrived == barrier->count;
  if (is_last) {
    barrier->arrived = 0;
    barrier->round++;
    futex(&barrier->round, FUTEX_WAKE | barrier->private_flag, INT_MAX, NULL, 0, 0);
  }
  while (barrier->round == round) {
    futex(&barrier->round, FUTEX_WAIT | barrier->private_flag, round, NULL, 0, 0);
  }
  barrier->leaving--;
  return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

EXPORTED int pthread_barrier_destroy(pthread_barrier_t *barrier) {
  while (((Barrier *)barrier)->leaving) sched_yield();
  return 0;
}
