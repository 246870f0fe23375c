/* Replaces the clocks and the sleeps. The clocks of CPU time stay the machine's. */
#include "schedule.h"

#define WALL_CLOCK_START_NS (1735689600 * SECOND) /* This is the start of 2025, in UTC. */
#define STEADY_CLOCK_START_NS (1000 * SECOND)

static bool is_wall_clock(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
}

/* The simulator reads the machine's time from CLOCK_BOOTTIME. */
static bool is_virtual(clockid_t clock) {
  if (!is_scheduled()) return false;
  return is_wall_clock(clock) || clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ||
         clock == CLOCK_MONOTONIC_COARSE || (clock == CLOCK_BOOTTIME && !is_simulator());
}

static int64_t offset_ns(clockid_t clock) {
  int64_t start_ns = is_wall_clock(clock) ? WALL_CLOCK_START_NS : STEADY_CLOCK_START_NS;
  return start_ns - process->launch.origin_ns;
}

int64_t process_now_ns(void) {
  return process->clock_ns > world->now_ns ? process->clock_ns : world->now_ns;
}

int64_t deadline_after(int64_t duration_ns) {
  return duration_ns == NEVER ? NEVER : process_now_ns() + duration_ns;
}

int64_t deadline_from_duration(const struct timespec *duration) {
  return duration ? deadline_after(from_timespec(duration)) : NEVER;
}

int64_t deadline_from_time(clockid_t clock, const struct timespec *time) {
  if (time && time->tv_sec < 0) return 0;
  int64_t time_ns = time ? from_timespec(time) : NEVER;
  return time_ns == NEVER ? NEVER : time_ns - offset_ns(clock);
}

/* Each reading is later than the last, so that code which divides by an elapsed time works. */
EXPORTED int clock_gettime(clockid_t clock, struct timespec *time) {
  if (!is_virtual(clock)) return real.clock_gettime(clock, time);
  charge_poll();
  *time = to_timespec(process_now_ns() + offset_ns(clock));
  return 0;
}

EXPORTED int gettimeofday(struct timeval *time, void *zone) {
  bool is_virtual_time = is_scheduled();
  int result = real.gettimeofday(time, zone);
  if (is_virtual_time) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    TIMESPEC_TO_TIMEVAL(time, &now);
  }
  return result;
}

EXPORTED time_t time(time_t *result) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (result) *result = now.tv_sec;
  return now.tv_sec;
}

EXPORTED int timespec_get(struct timespec *time, int base) {
  return base == TIME_UTC && !clock_gettime(CLOCK_REALTIME, time) ? base : 0;
}

EXPORTED int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                             struct timespec *left) {
  if (!is_virtual(clock)) return real.clock_nanosleep(clock, flags, time, left);
  if (!is_valid_duration(time)) return EINVAL;
  bool is_absolute = flags & TIMER_ABSTIME;
  int64_t deadline_ns =
      is_absolute ? deadline_from_time(clock, time) : deadline_from_duration(time);
  pthread_testcancel();
  if (deadline_ns <= process_now_ns()) yield_turn(); /* Python's `sleep(0)` means that. */
  if (wait_until(NULL, NULL, NO_KEY, deadline_ns, INTERRUPTIBLE) != INTERRUPTED) return 0;
  int64_t left_ns = deadline_ns - process_now_ns();
  if (left && !is_absolute) *left = to_timespec(left_ns > 0 ? left_ns : 0);
  return EINTR;
}

EXPORTED int nanosleep(const struct timespec *duration, struct timespec *left) {
  int error = clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left);
  return error ? fail(error) : 0;
}

EXPORTED int usleep(useconds_t microseconds) {
  struct timespec duration = to_timespec(microseconds * MICROSECOND);
  return nanosleep(&duration, NULL);
}

EXPORTED unsigned sleep(unsigned seconds) {
  struct timespec duration = {seconds, 0};
  return nanosleep(&duration, &duration) ? (unsigned)duration.tv_sec : 0;
}

EXPORTED int sched_yield(void) {
  if (!is_scheduled()) return real.sched_yield();
  yield_turn();
  charge_poll();
  return 0;
}
