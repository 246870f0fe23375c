/* Implements the one wait that all replaced functions use, and keeps busy loops from stopping time.
 *
 * A busy loop shows by the calls that it repeats, such as reading a clock or trying a lock. Each
 * such poll moves its process's clock on a little, and a process that is too far ahead of the world
 * sleeps. Only calls are counted, and never the machine's time.
 */
#include "schedule.h"

#define TIMER_SLACK_NS (100 * MICROSECOND) /* The stack's deadlines are rounded up to this. */
#define MAX_LEAD_NS MILLISECOND
#define WINDOW_NS (10 * MILLISECOND)
#define SHARED_BIT ((Key)1 << 63)

enum {
  POLLS_PER_YIELD = 32,
  POLLS_PER_DRAIN = 256,
  FREE_SIMULATOR_POLLS = 20000, /* So many that only a test's own busy loop is ever charged. */
  MAX_WAKES_PER_WINDOW = 5000,  /* This ends two threads' waking of each other at one instant. */
};

static THREAD_LOCAL uint64_t polls; /* These are counted since the thread last made progress. */

Key private_key(const volatile void *address) {
  return (Key)(uintptr_t)address ^ (Key)(index_of(process) + 1) << 48;
}

/* Shared memory has another address in each process, but the same place in its page. */
Key shared_key(const volatile void *address) { return SHARED_BIT | ((uintptr_t)address & 0xfff); }

bool is_shared_key(Key key) { return key & SHARED_BIT; }

static _Atomic uint16_t *waiters_of(Key key) {
  return &world->waiters[key * 0x9e3779b97f4a7c15u >> (64 - KEY_BUCKET_BITS)];
}

void set_key(Thread *thread, Key key) {
  Key old = thread->key;
  if (key == old) return;
  if (key) ++*waiters_of(key);
  thread->key = key;
  if (old) --*waiters_of(old);
}

/* Wakes from a thread that has no turn. Threads do meet in this way, and the run must say so. */
static void poke(Key key) {
  EACH_THREAD(thread) {
    if (thread->key != key) continue;
    if (!is_exempt) note(FOREIGN_THREAD, process, "", 0);
    thread->was_poked = true;
    world->has_news = true;
  }
}

int wake(Key key, int count) {
  if (!*waiters_of(key)) return 0;
  if (!is_scheduled()) {
    poke(key);
    return 0;
  }
  if (is_shared_key(key)) count = INT_MAX; /* The key may stand for other objects too. */
  begin_change();
  int woken = 0;
  for (; woken < count; woken++) {
    Thread *first = NULL;
    EACH_THREAD(thread) {
      if (thread->key == key && (!first || thread->rank < first->rank)) first = thread;
    }
    if (!first) break;
    set_key(first, NO_KEY);
    first->was_woken = true;
    make_ready(first);
  }
  end_change();
  return woken;
}

/* What the simulator writes may depend on who watches, so it must not stir the stack. */
void notify_pollers(void) {
  begin_change();
  if (!is_simulator()) world->has_unpolled_output = true;
  wake_pollers(is_simulator() ? process : NULL);
  end_change();
}

static int64_t round_up(int64_t time_ns, int64_t step_ns) {
  return time_ns > NEVER - step_ns ? NEVER : (time_ns + step_ns - 1) / step_ns * step_ns;
}

void pause_until(int64_t time_ns) {
  begin_change();
  while (world->now_ns < time_ns) park(WAITING, time_ns);
  end_change();
}

/* The program's code runs next, and may print. */
static void resume_program(void) {
  if (!is_simulator()) world->has_unpolled_output = true;
}

void yield_turn(void) {
  begin_change();
  self->rank = yielding_rank();
  park(READY, NEVER);
  self->rank = usual_rank(self);
  end_change();
  resume_program();
}

void note_progress(void) { polls = 0; }

bool is_spinning(void) {
  return polls >= POLLS_PER_YIELD + (is_simulator() ? FREE_SIMULATOR_POLLS : 0);
}

/* The cost grows, so that a long busy loop does not slow the run down much. */
static int64_t poll_cost_ns(void) {
  return (polls < 1024 ? 1 : polls < 4096 ? 8 : 64) * MICROSECOND;
}

void charge_poll(void) {
  polls++;
  if (is_simulator() && polls < FREE_SIMULATOR_POLLS) return;
  process->clock_ns = process_now_ns() + poll_cost_ns();
  if (polls % POLLS_PER_DRAIN == 0) notify_pollers(); /* It may be filling a pipe with its log. */
  if (process->clock_ns > world->now_ns + MAX_LEAD_NS) {
    pause_until(round_up(process->clock_ns, TIMER_SLACK_NS));
    resume_program();
  } else if (polls % POLLS_PER_YIELD == 0) {
    yield_turn();
  }
  if (self->process_signals || self->thread_signals) take_signals();
}

/* Gives the stack's thread its next place in the order, and makes it late if that is due. */
static void complete_wait(WaitKind kind) {
  self->waits++;
  self->rank = usual_rank(self);
  int64_t window = world->now_ns / WINDOW_NS;
  process->wakes = window == process->window ? process->wakes + 1 : 0;
  process->window = window;
  if (kind == LOCKING) return;
  if (process->wakes > MAX_WAKES_PER_WINDOW) pause_until((window + 1) * WINDOW_NS);
  if (process->launch.jitter_ns) {
    uint64_t choices = (uint64_t)process->launch.jitter_ns + 1;
    pause_until(world->now_ns + (int64_t)(mix(~self->identity, self->waits) % choices));
  }
}

static bool does_interrupt(Handled handled, WaitKind kind) {
  if (kind == RESTARTABLE) return handled == INTERRUPTING_HANDLER;
  return kind >= INTERRUPTIBLE && handled != NO_HANDLER;
}

static bool was_woken(void *unused) {
  (void)unused;
  return self->was_woken;
}

static Outcome block(Condition *is_met, void *argument, Key key, int64_t deadline_ns,
                     WaitKind kind) {
  bool is_memory = key >= FIRST_ENDPOINT_KEY + MAX_ENDPOINTS;
  for (;;) {
    /* A thread outside the schedule may have released the lock just before the key was set. */
    set_key(self, key);
    if (is_memory && is_met(argument)) return SATISFIED;
    begin_change();
    if (!self->process_signals && !self->thread_signals) park(WAITING, deadline_ns);
    set_key(self, NO_KEY);
    end_change();
    Handled handled = take_signals();
    if (kind != LOCKING && kind != SPURIOUS) pthread_testcancel();
    if (is_met && is_met(argument)) return SATISFIED;
    if (does_interrupt(handled, kind)) return INTERRUPTED;
    if (world->now_ns >= deadline_ns) return TIMED_OUT;
    if (kind == SPURIOUS) return SATISFIED;
  }
}

Outcome wait_until(Condition *is_met, void *argument, Key key, int64_t deadline_ns, WaitKind kind) {
  if (is_met && is_met(argument)) return SATISFIED;
  if (deadline_ns <= process_now_ns()) {
    set_key(self, NO_KEY);
    charge_poll();
    return TIMED_OUT;
  }
  int64_t start_ns = world->now_ns;
  if (!is_simulator()) deadline_ns = round_up(deadline_ns, TIMER_SLACK_NS);
  Outcome outcome = block(is_met, argument, key, deadline_ns, kind);
  set_key(self, NO_KEY);
  if (world->now_ns > start_ns && kind != LOCKING) note_progress();
  if (!is_simulator()) complete_wait(kind);
  resume_program();
  return outcome;
}

void expect(Key key) {
  self->was_woken = false;
  set_key(self, key);
}

Outcome wait_for_wake(Key key, int64_t deadline_ns) {
  return wait_until(was_woken, NULL, key, deadline_ns, SPURIOUS);
}
