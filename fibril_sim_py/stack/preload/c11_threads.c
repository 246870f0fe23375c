/* Leads C11's threads, which Mesa uses, to our POSIX ones instead of the C library's. */
#include "real.h"

#include <threads.h>

typedef struct {
  thrd_start_t function;
  void *argument;
} Start;

static int status_of(int error) {
  if (error == ETIMEDOUT) return thrd_timedout;
  if (error == EBUSY) return thrd_busy;
  return error ? thrd_error : thrd_success;
}

static void *run_thread(void *argument) {
  Start start = *(Start *)argument;
  free(argument);
  return (void *)(intptr_t)start.function(start.argument);
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
  Start *start = malloc(sizeof *start);
  if (!start) return thrd_nomem;
  *start = (Start){function, argument};
  int error = pthread_create(thread, NULL, run_thread, start);
  if (error) free(start);
  return status_of(error);
}

EXPORTED int thrd_join(thrd_t thread, int *result) {
  void *value;
  int error = pthread_join(thread, &value);
  if (!error && result) *result = (int)(intptr_t)value;
  return status_of(error);
}

EXPORTED int thrd_sleep(const struct timespec *duration, struct timespec *left) {
  int error = clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left);
  return error == EINTR ? -1 : error ? -2 : 0;
}

EXPORTED void thrd_yield(void) { sched_yield(); }

EXPORTED void call_once(once_flag *once, void (*initialise)(void)) {
  pthread_once((pthread_once_t *)once, initialise);
}

EXPORTED int mtx_lock(mtx_t *mutex) { return status_of(pthread_mutex_lock((void *)mutex)); }

EXPORTED int mtx_trylock(mtx_t *mutex) { return status_of(pthread_mutex_trylock((void *)mutex)); }

EXPORTED int mtx_timedlock(mtx_t *mutex, const struct timespec *time) {
  return status_of(pthread_mutex_timedlock((void *)mutex, time));
}

EXPORTED int mtx_unlock(mtx_t *mutex) { return status_of(pthread_mutex_unlock((void *)mutex)); }

EXPORTED int cnd_wait(cnd_t *cond, mtx_t *mutex) {
  return status_of(pthread_cond_wait((void *)cond, (void *)mutex));
}

EXPORTED int cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *time) {
  return status_of(pthread_cond_timedwait((void *)cond, (void *)mutex, time));
}

EXPORTED int cnd_signal(cnd_t *cond) { return status_of(pthread_cond_signal((void *)cond)); }

EXPORTED int cnd_broadcast(cnd_t *cond) { return status_of(pthread_cond_broadcast((void *)cond)); }
