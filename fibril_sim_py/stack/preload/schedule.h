/* Declares how a thread waits, wakes others and gives up the turn. */
#pragma once

#include "world.h"

typedef enum { SATISFIED, TIMED_OUT, INTERRUPTED } Outcome;

typedef enum {
  LOCKING,       /* Nothing but its condition or its deadline ends it, and it has no jitter. */
  CANCELLABLE,   /* It is a cancellation point. */
  RESTARTABLE,   /* A signal's handler ends it too, unless that has SA_RESTART. */
  INTERRUPTIBLE, /* Any handler ends it. */
  SPURIOUS,      /* Any handler or a request to cancel ends it, and the caller sees to those. */
} WaitKind;

typedef bool Condition(void *argument);

/* Keys that are no address. */
enum { NO_KEY, DESCRIPTORS_KEY, ROOM_KEY, FIRST_ENDPOINT_KEY };

extern THREAD_LOCAL bool is_exempt; /* The thread is outside the schedule on purpose. */

/* schedule.c */

bool regain_schedule(void);

/* Tells whether the caller lives in virtual time. If so, it holds the turn on return. */
static inline bool is_scheduled(void) {
  Thread *thread = self;
  return (thread && thread->turn == RUNNING) || regain_schedule();
}

/* Tells whether the caller is a scheduled thread of the user's stack. */
static inline bool is_in_stack(void) { return is_scheduled() && !is_simulator(); }

/* Between these, the watchdog leaves the turn alone, and signals wait. They do not nest. */
void begin_change(void);
void end_change(void);

/* Between these, the caller keeps the turn, and its calls go to the machine. */
Thread *begin_hold(void);
void end_hold(Thread *thread);

void make_ready(Thread *thread);
void set_key(Thread *thread, Key key);
uint64_t usual_rank(const Thread *thread);
uint64_t yielding_rank(void);

/* These are called during a change. `hand_over` gives the turn to the thread that is next. */
void hand_over(void);
/* Gives the first time at which a thread other than the caller can run, unless the caller acts. */
int64_t next_wake_ns(void);
void await_turn(void);
void park(ThreadState state, int64_t deadline_ns);
void wake_pollers(const Process *only);

/* waits.c */

Key private_key(const volatile void *address);
Key shared_key(const volatile void *address);
bool is_shared_key(Key key);

/* Waits until `is_met` holds. It is tried whenever `key` is woken, and may be NULL for a sleep. */
Outcome wait_until(Condition *is_met, void *argument, Key key, int64_t deadline_ns, WaitKind kind);

/* `wait_for_wake` waits for a `wake` of the key, which may come at any time after `expect`. */
void expect(Key key);
Outcome wait_for_wake(Key key, int64_t deadline_ns);

/* Wakes up to `count` of the threads that wait for a key, and gives their number. */
int wake(Key key, int count);

/* Says that a descriptor may have become ready. */
void notify_pollers(void);

/* Sleeps on the library's own account, so no signal ends it. */
void pause_until(int64_t time_ns);

/* Lets the other threads that are ready run first. */
void yield_turn(void);

/* Charges a call that a thread may repeat while it waits, so that time moves on if it does. */
void charge_poll(void);
void note_progress(void);
bool is_spinning(void);

/* clocks.c */

int64_t process_now_ns(void);
int64_t deadline_after(int64_t duration_ns);
int64_t deadline_from_duration(const struct timespec *duration); /* NULL means never. */
int64_t deadline_from_time(clockid_t clock, const struct timespec *time);

/* signals.c */

typedef enum { NO_HANDLER, RESTARTING_HANDLER, INTERRUPTING_HANDLER } Handled;
Handled take_signals(void);
void post_signal(Process *target, int number); /* It is called during a change. */
void wrap_signal_handlers(void);
bool swap_signal_mask(const sigset_t *mask, sigset_t *old); /* Tells whether a handler ran. */

/* timers.c */

void forget_timer_descriptor(int descriptor);
void forget_timers(void);

/* Raises the timers' pending signals of a number on a thread, or on the process if `tid` is 0.
 * Tells whether there were any. */
bool raise_timer_signals(int number, pid_t tid);

/* These are from the other files. */

void adopt_first_thread(Thread *thread);                       /* threads.c */
void remove_process(Process *dead);                            /* processes.c */
void watch_forks(void);                                        /* processes.c */
FILE *open_scheduled_stream(int descriptor, const char *mode); /* shell.c */
void schedule_standard_input(void);                            /* shell.c */
void free_closed_endpoints(void);                              /* datagrams.c */
void restart_seeded_bytes(void);                               /* random.c */
int start_watchdog(void);                                      /* watchdog.c */
bool has_ended(pid_t pid);                                     /* watchdog.c */
void announce_exit(void);                                      /* watchdog.c */
