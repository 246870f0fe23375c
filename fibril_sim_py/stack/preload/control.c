/* Offers the simulator's Python the functions with which it makes and steers the world. */
#include "schedule.h"

static THREAD_LOCAL Thread *held_thread;
static THREAD_LOCAL int holds;

/* Puts the calling thread, and all that it starts, in virtual time for good. Gives an errno. */
EXPORTED int fibril_enter(void) {
  is_scheduled();
  return world ? 0 : create_world();
}

EXPORTED int64_t fibril_now_ns(void) { return world->now_ns; }

/* Sets how the processes that the simulator starts from now on take part. */
EXPORTED void fibril_set_launch(int run, uint64_t seed, int64_t origin_ns, int64_t jitter_ns,
                                int64_t max_compute_ns) {
  world->next_launch = (Launch){run, seed, origin_ns, jitter_ns, max_compute_ns};
}

EXPORTED void fibril_set_pace(double pace) { world->pace = pace; }

/* Between these two, which nest, the world stands still and the caller uses the machine. */
EXPORTED void fibril_begin_hold(void) {
  if (!holds++ && is_scheduled()) held_thread = begin_hold();
}

EXPORTED void fibril_end_hold(void) {
  if (--holds || !held_thread) return;
  end_hold(held_thread);
  held_thread = NULL;
}

/* Gives the id of a run's process at a place in the table: 0 for none, and -1 past the end. */
EXPORTED pid_t fibril_process(int run, int index) {
  if (index >= world->process_count) return -1;
  const Process *member = &world->processes[index];
  return member->is_used && member->launch.run == run ? member->pid : 0;
}

/* Copies a note, and tells whether there is one. A refusal that has become void gets the run -1. */
EXPORTED bool fibril_note(int index, Note *copy) {
  if (index >= MAX_NOTES || !world->is_note_written[index]) return false;
  *copy = world->notes[index];
  if (copy->port && world->was_bound[copy->port]) copy->run = -1;
  return true;
}

/* A reaper is given these two, with which it can clean up after a simulator that was killed. */
EXPORTED int fibril_world_descriptor(void) { return world ? world_descriptor : -1; }
EXPORTED int fibril_next_run(void) { return world->next_launch.run; }

/* Removes the shared memory that a run's stack has made. The caller need not be in the world. */
EXPORTED void fibril_remove_shared_memory(int descriptor, int run) {
  World *mapped = map_world(descriptor);
  if (!mapped) return;
  for (int index = 0; index < MAX_NOTES; index++) {
    const Note *made = &mapped->notes[index];
    if (mapped->is_note_written[index] && made->kind == SHARED_MEMORY && made->run == run) {
      shm_unlink(made->detail);
    }
  }
  munmap(mapped, sizeof *mapped);
}
