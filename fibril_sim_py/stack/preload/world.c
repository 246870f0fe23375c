/* Makes the world, joins a new program to it, and keeps its tables of threads and processes. */
#include <dlfcn.h>

#include "schedule.h"

#define SIMULATOR_MAX_COMPUTE_NS (60 * SECOND) /* A test's own node may spin too. */

World *world;
Process *process;
THREAD_LOCAL Thread *self;
int world_descriptor = -1;
char world_path[64];
char library_path[PATH_MAX];
bool is_loaded;

World *map_world(int descriptor) {
  World *mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (mapped == MAP_FAILED) return NULL;
  madvise(mapped, sizeof *mapped, MADV_DONTDUMP);
  return mapped;
}

/* A spawned program may get here before its parent has learnt its id. */
static Process *find_booking(void) {
  for (;;) {
    bool may_be_coming = world->is_spawning;
    Process *booked = find_process(getpid());
    if (booked || !may_be_coming) return booked;
    machine_sleep(50 * MICROSECOND);
  }
}

/* Takes the place that the parent has booked, or that this process had before its `exec`. */
static void join_world(const char *path) {
  int descriptor = open(path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return;
  world = map_world(descriptor);
  machine_close(descriptor);
  if (!world) return;
  Process *booked = find_booking();
  if (!booked || !booked->is_loading) { /* Something that lacks this library has started it. */
    munmap(world, sizeof *world);
    world = NULL;
    return;
  }
  process = booked;
  snprintf(world_path, sizeof world_path, "%s", path);
  EACH_THREAD(thread) {
    if (process_of(thread) == process && thread->tid == getpid()) self = thread;
  }
  await_turn();
  process->is_loading = false;
  EACH_THREAD(thread) {
    if (process_of(thread) == process && thread != self) remove_thread(thread);
  }
  free_closed_endpoints();
  wake_pollers(NULL); /* The `exec` has closed descriptors. */
  self->rank = usual_rank(self);
  park(READY, NEVER);
  end_change();
  adopt_first_thread(self);
  watch_forks();
  schedule_standard_input();
  take_signals();
}

/* Other libraries' constructors may call us before ours has run, so any call can lead here. */
__attribute__((constructor)) void load_library(void) {
  if (is_loaded) return;
  is_loaded = true;
  int saved_errno = errno;
  resolve_real_functions();
  Dl_info info;
  if (dladdr(library_path, &info))
    snprintf(library_path, sizeof library_path, "%s", info.dli_fname);
  const char *path = getenv(WORLD_VARIABLE);
  if (path) join_world(path);
  errno = saved_errno;
}

int create_world(void) {
  int descriptor = memfd_create("fibril_sim_world", MFD_CLOEXEC);
  if (descriptor < 0 || ftruncate(descriptor, sizeof(World))) return errno;
  World *made = map_world(descriptor);
  if (!made) return errno;
  world_descriptor = descriptor;
  snprintf(world_path, sizeof world_path, "/proc/%d/fd/%d", getpid(), descriptor);
  made->chunk_count = 1;
  made->process_count = 1;
  made->processes[SIMULATOR].is_used = true;
  made->processes[SIMULATOR].pid = getpid();
  made->processes[SIMULATOR].launch.max_compute_ns = SIMULATOR_MAX_COMPUTE_NS;
  process = &made->processes[SIMULATOR];
  world = made;
  Thread *first = add_thread(process, 0);
  first->state = ACTIVE;
  first->turn = RUNNING;
  adopt_first_thread(first);
  watch_forks();
  wrap_signal_handlers();
  return start_watchdog();
}

Thread *add_thread(Process *owner, uint64_t identity) {
  int index = 0;
  while (index < world->thread_count && world->threads[index].state != UNUSED) index++;
  if (index == MAX_THREADS) return NULL;
  Thread *thread = &world->threads[index];
  *thread = (Thread){
      .state = WAITING,
      .process = index_of(owner),
      .deadline_ns = NEVER,
      .serial = ++world->serials,
      .identity = identity,
  };
  thread->rank = usual_rank(thread);
  if (index == world->thread_count) world->thread_count++;
  return thread;
}

void remove_thread(Thread *thread) {
  set_key(thread, NO_KEY);
  if (thread->state == OUTSIDE) world->outsiders--;
  thread->state = UNUSED;
}

Process *add_process(void) {
  int index = 0;
  while (index < world->process_count && world->processes[index].is_used) index++;
  if (index == MAX_PROCESSES) return NULL;
  world->processes[index] = (Process){
      .is_used = true,
      .parent_pid = getpid(),
      .launch = is_simulator() ? world->next_launch : process->launch,
      .clock_ns = process->clock_ns,
  };
  if (index == world->process_count) world->process_count++;
  return &world->processes[index];
}

Process *find_process(pid_t pid) {
  EACH_PROCESS(member) {
    if (member->pid == pid) return member;
  }
  return NULL;
}
