/* Replaces the waits of mutexes, read-write locks, spin locks, conditions and semaphores.
 *
 * The C library still keeps each lock's state, and only the waiting is ours. So a lock works
 * between a scheduled thread and one outside the schedule, as Python's own does in a test's
 * process.
 */
#include "schedule.h"

/* These bits of glibc's types have been the same since 2.25. */
enum { MUTEX_IS_SHARED = 128, COND_IS_SHARED = 1, COND_IS_MONOTONIC = 2, ONCE_IS_RUNNING = 1 };

typedef int try_fn(void *lock);

typedef struct {
  try_fn *try_lock;
  void *lock;
  int result;
} Attempt;

static const struct timespec LONG_AGO = {0, 0};
static THREAD_LOCAL bool has_signalled;

static Key key_of(const volatile void *address, bool is_shared) {
  return is_shared ? shared_key(address) : private_key(address);
}

static bool is_bad_time(const struct timespec *time) { return time && !is_valid_timespec(time); }

static bool is_taken(void *argument) {
  Attempt *attempt = argument;
  attempt->result = attempt->try_lock(attempt->lock);
  return attempt->result != EBUSY && attempt->result != ETIMEDOUT;
}

static int acquire(try_fn *try_lock, void *lock, Key key, clockid_t clock,
                   const struct timespec *time) {
  Attempt attempt = {try_lock, lock, 0};
  if (is_taken(&attempt)) return attempt.result;
  if (is_bad_time(time)) return EINVAL;
  Outcome outcome = wait_until(is_taken, &attempt, key, deadline_from_time(clock, time), LOCKING);
  return outcome == SATISFIED ? attempt.result : ETIMEDOUT;
}

/* A failed try may be one of a loop, as in Fast DDS, and then the lock's owner must get to run. */
static int after_try(int result) {
  if (result == EBUSY && is_scheduled()) sched_yield();
  return result;
}

/* Mutexes */

static Key mutex_key(pthread_mutex_t *mutex) {
  return key_of(mutex, mutex->__data.__kind & MUTEX_IS_SHARED);
}

/* Unlike a try, a lock with a time-out tells an owner who asks again that this is a deadlock. */
static int try_mutex(void *lock) {
  pthread_mutex_t *mutex = lock;
  int result = real.pthread_mutex_trylock(mutex);
  bool checks_errors = (mutex->__data.__kind & 3) == PTHREAD_MUTEX_ERRORCHECK;
  return result == EBUSY && checks_errors ? real.pthread_mutex_timedlock(mutex, &LONG_AGO) : result;
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex) {
  if (!is_scheduled()) return real.pthread_mutex_lock(mutex);
  return acquire(try_mutex, mutex, mutex_key(mutex), CLOCK_REALTIME, NULL);
}

EXPORTED int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                     const struct timespec *time) {
  if (!is_scheduled()) return real.pthread_mutex_clocklock(mutex, clock, time);
  return acquire(try_mutex, mutex, mutex_key(mutex), clock, time);
}

EXPORTED int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time) {
  return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}

EXPORTED int pthread_mutex_trylock(pthread_mutex_t *mutex) {
  is_scheduled();
  return after_try(real.pthread_mutex_trylock(mutex));
}

static int release_mutex(pthread_mutex_t *mutex) {
  if (!world) return real.pthread_mutex_unlock(mutex);
  Key key = mutex_key(mutex); /* Its next owner may free it. */
  int result = real.pthread_mutex_unlock(mutex);
  wake(key, INT_MAX);
  return result;
}

/* Python releases its GIL by a signal and an unlock. A busy thread lets others in just then. */
EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex) {
  bool is_virtual = is_scheduled();
  int result = release_mutex(mutex);
  if (is_virtual && has_signalled) {
    has_signalled = false;
    if (is_spinning()) yield_turn();
  }
  return result;
}

/* Read-write locks */

static Key rwlock_key(pthread_rwlock_t *lock) { return key_of(lock, lock->__data.__shared); }

static int try_reading(void *lock) {
  return real.pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, &LONG_AGO);
}

static int try_writing(void *lock) {
  return real.pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, &LONG_AGO);
}

EXPORTED int pthread_rwlock_rdlock(pthread_rwlock_t *lock) {
  if (!is_scheduled()) return real.pthread_rwlock_rdlock(lock);
  return acquire(try_reading, lock, rwlock_key(lock), CLOCK_REALTIME, NULL);
}

EXPORTED int pthread_rwlock_wrlock(pthread_rwlock_t *lock) {
  if (!is_scheduled()) return real.pthread_rwlock_wrlock(lock);
  return acquire(try_writing, lock, rwlock_key(lock), CLOCK_REALTIME, NULL);
}

EXPORTED int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
                                        const struct timespec *time) {
  if (!is_scheduled()) return real.pthread_rwlock_clockrdlock(lock, clock, time);
  return acquire(try_reading, lock, rwlock_key(lock), clock, time);
}

EXPORTED int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
                                        const struct timespec *time) {
  if (!is_scheduled()) return real.pthread_rwlock_clockwrlock(lock, clock, time);
  return acquire(try_writing, lock, rwlock_key(lock), clock, time);
}

EXPORTED int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *time) {
  return pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, time);
}

EXPORTED int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *time) {
  return pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, time);
}

EXPORTED int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) {
  is_scheduled();
  return after_try(real.pthread_rwlock_tryrdlock(lock));
}

EXPORTED int pthread_rwlock_trywrlock(pthread_rwlock_t *lock) {
  is_scheduled();
  return after_try(real.pthread_rwlock_trywrlock(lock));
}

EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
  is_scheduled();
  Key key = world ? rwlock_key(lock) : NO_KEY;
  int result = real.pthread_rwlock_unlock(lock);
  if (key) wake(key, INT_MAX);
  return result;
}

/* Spin locks */

static int try_spin_lock(void *lock) { return real.pthread_spin_trylock(lock); }

EXPORTED int pthread_spin_lock(pthread_spinlock_t *lock) {
  if (!is_scheduled()) return real.pthread_spin_lock(lock);
  return acquire(try_spin_lock, (void *)lock, private_key(lock), CLOCK_REALTIME, NULL);
}

EXPORTED int pthread_spin_trylock(pthread_spinlock_t *lock) {
  is_scheduled();
  return after_try(real.pthread_spin_trylock(lock));
}

EXPORTED int pthread_spin_unlock(pthread_spinlock_t *lock) {
  is_scheduled();
  int result = real.pthread_spin_unlock(lock);
  if (world) wake(private_key(lock), INT_MAX);
  return result;
}

/* Conditions */

static Key cond_key(pthread_cond_t *cond) {
  return key_of(cond, cond->__data.__wrefs & COND_IS_SHARED);
}

static int await_signal(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ns) {
  Key key = cond_key(cond);
  pthread_testcancel();
  expect(key);
  int error = release_mutex(mutex);
  if (error) {
    set_key(self, NO_KEY);
    return error;
  }
  Outcome outcome = wait_for_wake(key, deadline_ns);
  error = pthread_mutex_lock(mutex);
  pthread_testcancel();
  return error ? error : outcome == TIMED_OUT ? ETIMEDOUT : 0;
}

EXPORTED int pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex) {
  if (is_scheduled()) return await_signal(cond, mutex, NEVER);
  if (world) wake(mutex_key(mutex), INT_MAX);
  return real.pthread_cond_wait(cond, mutex);
}

EXPORTED int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock,
                                    const struct timespec *time) {
  if (is_scheduled()) {
    return is_bad_time(time) ? EINVAL : await_signal(cond, mutex, deadline_from_time(clock, time));
  }
  if (world) wake(mutex_key(mutex), INT_MAX);
  return real.pthread_cond_clockwait(cond, mutex, clock, time);
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                    const struct timespec *time) {
  bool is_monotonic = cond->__data.__wrefs & COND_IS_MONOTONIC;
  return pthread_cond_clockwait(cond, mutex, is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, time);
}

EXPORTED int pthread_cond_signal(pthread_cond_t *cond) {
  has_signalled = is_scheduled();
  if (world) wake(cond_key(cond), 1);
  return real.pthread_cond_signal(cond);
}

EXPORTED int pthread_cond_broadcast(pthread_cond_t *cond) {
  is_scheduled();
  if (world) wake(cond_key(cond), INT_MAX);
  return real.pthread_cond_broadcast(cond);
}

/* Semaphores */

static Key semaphore_key(sem_t *semaphore) {
  int is_shared; /* It follows a word that holds the value and the number of waiters. */
  memcpy(&is_shared, semaphore->__size + sizeof(uint64_t), sizeof is_shared);
  return key_of(semaphore, is_shared);
}

static bool is_decremented(void *semaphore) { return !real.sem_trywait(semaphore); }

static int decrement(sem_t *semaphore, int64_t deadline_ns, WaitKind kind) {
  int saved_errno = errno;
  pthread_testcancel();
  Outcome outcome =
      wait_until(is_decremented, semaphore, semaphore_key(semaphore), deadline_ns, kind);
  if (outcome != SATISFIED) return fail(outcome == TIMED_OUT ? ETIMEDOUT : EINTR);
  errno = saved_errno;
  return 0;
}

EXPORTED int sem_wait(sem_t *semaphore) {
  return is_scheduled() ? decrement(semaphore, NEVER, RESTARTABLE) : real.sem_wait(semaphore);
}

EXPORTED int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *time) {
  if (!is_scheduled()) return real.sem_clockwait(semaphore, clock, time);
  if (is_bad_time(time)) return fail(EINVAL);
  return decrement(semaphore, deadline_from_time(clock, time), INTERRUPTIBLE);
}

EXPORTED int sem_timedwait(sem_t *semaphore, const struct timespec *time) {
  return sem_clockwait(semaphore, CLOCK_REALTIME, time);
}

EXPORTED int sem_trywait(sem_t *semaphore) {
  bool is_virtual = is_scheduled();
  if (!real.sem_trywait(semaphore)) return 0;
  if (is_virtual) charge_poll();
  return fail(EAGAIN);
}

EXPORTED int sem_post(sem_t *semaphore) {
  is_scheduled();
  Key key = world ? semaphore_key(semaphore) : NO_KEY;
  int result = real.sem_post(semaphore);
  if (key) wake(key, INT_MAX);
  return result;
}

/* One-time initialisation */

static bool is_not_running(void *once) { return !(*(volatile int *)once & ONCE_IS_RUNNING); }

static void wake_once_waiters(pthread_once_t **once) {
  if (world) wake(private_key(*once), INT_MAX);
}

EXPORTED int pthread_once(pthread_once_t *once, void (*initialise)(void)) {
  if (is_scheduled()) wait_until(is_not_running, once, private_key(once), NEVER, LOCKING);
  /* `std::call_once` may throw through here. */
  __attribute__((cleanup(wake_once_waiters))) pthread_once_t *running = once;
  return real.pthread_once(running, initialise);
}
