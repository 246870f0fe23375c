/* Tells the simulator which ROS nodes a process has, and how that process ends.
 *
 * Only a parent learns a process's exit status, and a shell script throws it away. So this is
 * preloaded into everything that a run launches. A process connects to the run's socket once it
 * has something to say, and sends one packet for each of these:
 *
 *   node NAME      it has made a node, with this full name
 *   job WORDS      it is a script's background job with this command line, and is about to fail
 *   exit STATUS    it is about to exit
 *
 * If the connection closes with no `exit`, a signal has killed the process.
 */
#include "schedule.h"

#include <dlfcn.h>
#include <sys/un.h>

enum { RCL_RET_OK = 0, RCL_RET_ERROR = 1, MAX_PACKET_BYTES = 1024 };

typedef int node_init_fn(void *node, const char *name, const char *space, void *context,
                         const void *options);
typedef const char *node_name_fn(const void *node);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int connection = -1;
static ino_t connection_inode; /* A program may close our descriptor, and reuse its number. */
static pid_t connected_pid;    /* A child of vfork shares this memory, and must not speak for us. */
static struct sockaddr_un run_address; /* Its family is 0 outside a run. */
static socklen_t run_address_size;
static char job_packet[MAX_PACKET_BYTES];
static size_t job_packet_size;
static pid_t job_pid; /* This process, if it is a background job. */

static int is_connected(void) {
  struct stat status;
  return connection >= 0 && connected_pid == getpid() && fstat(connection, &status) == 0 &&
         status.st_ino == connection_inode;
}

static void find_run(void) {
  const char *run = getenv("FIBRIL_SIM_RUN");
  if (!run) return;
  /* The name starts with a zero byte, so it is in no folder and goes with its owner. */
  char *name = run_address.sun_path + 1;
  int length = snprintf(name, sizeof run_address.sun_path - 1, "fibril_sim_%.64s", run);
  run_address.sun_family = AF_UNIX;
  run_address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static void connect_to_run(void) {
  if (!run_address.sun_family) return;
  int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return;
  struct stat status;
  if (connect(descriptor, (struct sockaddr *)&run_address, run_address_size) ||
      fstat(descriptor, &status)) {
    close(descriptor);
    return;
  }
  connection = descriptor;
  connection_inode = status.st_ino;
  connected_pid = getpid();
}

static void report_node(const char *name) {
  char packet[MAX_PACKET_BYTES];
  int length = snprintf(packet, sizeof packet, "node %.1000s", name);
  pthread_mutex_lock(&lock);
  if (!is_connected()) connect_to_run();
  if (is_connected()) send(connection, packet, (size_t)length, MSG_NOSIGNAL);
  pthread_mutex_unlock(&lock);
}

/* A signal handler may call this, so it takes no lock and formats by hand. */
static void report_exit(int status, void *unused) {
  (void)unused;
  announce_exit();
  status &= 0xff;
  if (status && job_pid == getpid() && !is_connected()) {
    connect_to_run();
    if (is_connected()) send(connection, job_packet, job_packet_size, MSG_NOSIGNAL);
  }
  if (!is_connected()) return;
  char packet[] = "exit 000";
  size_t size = sizeof packet - 1;
  for (size_t digit = size - 1; status; status /= 10) packet[digit--] = (char)('0' + status % 10);
  send(connection, packet, size, MSG_NOSIGNAL);
}

/* The connection must close when its own process ends, and not when the last child does. */
static void forget_connection_in_child(void) {
  struct stat status;
  if (connection >= 0 && fstat(connection, &status) == 0 && status.st_ino == connection_inode) {
    close(connection);
  }
  connection = -1;
  pthread_mutex_init(&lock, NULL);
}

static int parent_ignores_interrupts(void) {
  char path[64], status[4096];
  snprintf(path, sizeof path, "/proc/%d/status", getppid());
  read_start(path, status, sizeof status);
  const char *line = strstr(status, "SigIgn:");
  return !line || (strtoull(line + strlen("SigIgn:"), NULL, 16) >> (SIGINT - 1) & 1);
}

/* Nobody looks at the status of `program &`. A shell starts such a job with SIGINT ignored. */
static void note_if_background_job(void) {
  struct sigaction action;
  const char *simulator = getenv("FIBRIL_SIM_PID");
  /* The simulator may be such a job itself, and the launched command must not inherit that. */
  if (simulator && atoi(simulator) == getppid()) signal(SIGINT, SIG_DFL);
  if (sigaction(SIGINT, NULL, &action) || action.sa_handler != SIG_IGN) return;
  if (parent_ignores_interrupts()) return;
  size_t length = (size_t)snprintf(job_packet, sizeof job_packet, "job ");
  job_packet_size = length + read_start("/proc/self/cmdline", job_packet + length, 200);
  job_pid = getpid();
}

/* Python loads rcl into a scope of its own, which only the caller's library can see. */
static void *find_in_rcl(const char *symbol, const void *caller) {
  void *found = dlsym(RTLD_NEXT, symbol);
  Dl_info info;
  if (found || !dladdr(caller, &info)) return found;
  void *library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return NULL;
  found = dlsym(library, symbol);
  dlclose(library);
  return found;
}

EXPORTED int rcl_node_init(void *node, const char *name, const char *space, void *context,
                           const void *options) {
  const void *caller = __builtin_return_address(0);
  node_init_fn *real_init = (node_init_fn *)find_in_rcl("rcl_node_init", caller);
  if (!real_init || real_init == rcl_node_init) return RCL_RET_ERROR;
  int result = real_init(node, name, space, context, options);
  if (result == RCL_RET_OK) {
    node_name_fn *name_of =
        (node_name_fn *)find_in_rcl("rcl_node_get_fully_qualified_name", caller);
    report_node(name_of ? name_of(node) : name);
  }
  return result;
}

EXPORTED void _exit(int status) {
  load_library();
  report_exit(status, NULL);
  for (;;) real.syscall(SYS_exit_group, status);
}

EXPORTED void _Exit(int status) { _exit(status); }

__attribute__((constructor)) static void start(void) {
  load_library();
  find_run();
  note_if_background_job();
  on_exit(report_exit, NULL);
  pthread_atfork(NULL, NULL, forget_connection_in_child);
}
