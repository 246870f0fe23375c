/* Shows the stack the same machine everywhere: four cores, a loopback interface and no name server.
 *
 * It also keeps DDS off shared memory, where neither the order nor the isolation would be ours.
 */
#include <net/if.h>
#include <netinet/in.h>

#include "schedule.h"

enum { CORES = 4 }; /* Executors and thread pools take their size from this. */

/* The variables themselves stay as they are, so a program outside the schedule stays on loopback.
 * ROS's LOCALHOST would turn shared memory on, and the run's subnet holds only the run.
 */
static const char *const OVERRIDES[][2] = {
    {"ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET"},
    {"ROS_LOCALHOST_ONLY", NULL},
    {"FASTDDS_BUILTIN_TRANSPORTS", "UDPv4"},
};

/* LTTng would fork to make its file on a machine that lacks it, and not on others. */
static const char *const REFUSED_MEMORY[] = {"fastrtps", "fastdds", "fast_datasharing",
                                             "lttng-ust"};

EXPORTED char *getenv(const char *name) {
  if (!is_loaded) load_library();
  for (int index = 0; self && index < COUNT_OF(OVERRIDES); index++) {
    if (!strcmp(name, OVERRIDES[index][0])) return (char *)OVERRIDES[index][1];
  }
  size_t length = strlen(name); /* An allocator may ask while the real function is being found. */
  for (char **entry = environ; length && entry && *entry; entry++) {
    if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return *entry + length + 1;
  }
  return NULL;
}

/* The simulator removes what the stack has made, at the end of the run. */
EXPORTED int shm_open(const char *name, int flags, mode_t mode) {
  if (!is_scheduled()) return real.shm_open(name, flags, mode);
  const char *bare = name + strspn(name, "/");
  for (int index = 0; index < COUNT_OF(REFUSED_MEMORY); index++) {
    if (!strncmp(bare, REFUSED_MEMORY[index], strlen(REFUSED_MEMORY[index]))) return fail(EACCES);
  }
  if (!(flags & O_CREAT) || is_simulator()) return real.shm_open(name, flags, mode);
  int descriptor = real.shm_open(name, flags | O_EXCL, mode);
  if (descriptor >= 0 && !note_segment(bare)) {
    machine_close(descriptor);
    shm_unlink(name);
    return fail(ENOSPC);
  }
  return descriptor < 0 && errno == EEXIST ? real.shm_open(name, flags, mode) : descriptor;
}

EXPORTED int get_nprocs(void) { return is_in_stack() ? CORES : real.get_nprocs(); }

EXPORTED long sysconf(int name) {
  bool is_cores = is_in_stack() && (name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF);
  return is_cores ? CORES : real.sysconf(name);
}

EXPORTED int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cores) {
  if (!is_in_stack()) return real.sched_getaffinity(pid, size, cores);
  CPU_ZERO_S(size, cores);
  for (size_t core = 0; core < CORES; core++) CPU_SET_S(core, size, cores);
  return 0;
}

/* A real-time program's requests succeed and do nothing, whatever its user's rights. */

EXPORTED int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *cores) {
  return is_in_stack() ? 0 : real.sched_setaffinity(pid, size, cores);
}

EXPORTED int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *cores) {
  return is_in_stack() ? 0 : real.pthread_setaffinity_np(thread, size, cores);
}

EXPORTED int sched_setscheduler(pid_t pid, int policy, const struct sched_param *parameters) {
  return is_in_stack() ? 0 : real.sched_setscheduler(pid, policy, parameters);
}

EXPORTED int pthread_setschedparam(pthread_t thread, int policy,
                                   const struct sched_param *parameters) {
  return is_in_stack() ? 0 : real.pthread_setschedparam(thread, policy, parameters);
}

EXPORTED int mlockall(int flags) { return is_scheduled() ? 0 : real.mlockall(flags); }

/* The list is one block, which is how the C library's `freeifaddrs` expects it. */
EXPORTED int getifaddrs(struct ifaddrs **list) {
  if (!is_scheduled()) return real.getifaddrs(list);
  struct {
    struct ifaddrs entry;
    struct sockaddr_in address, mask;
    char name[IF_NAMESIZE];
  } *loopback = calloc(1, sizeof *loopback);
  if (!loopback) return -1;
  loopback->address.sin_family = loopback->mask.sin_family = AF_INET;
  loopback->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  loopback->mask.sin_addr.s_addr = htonl(IN_CLASSA_NET);
  loopback->entry.ifa_name = strcpy(loopback->name, "lo");
  loopback->entry.ifa_flags = IFF_UP | IFF_RUNNING | IFF_LOOPBACK | IFF_MULTICAST;
  loopback->entry.ifa_addr = (struct sockaddr *)&loopback->address;
  loopback->entry.ifa_netmask = (struct sockaddr *)&loopback->mask;
  *list = &loopback->entry;
  return 0;
}

/* Gives a host as a number, or NULL if only a name server could. */
static const char *numeric_host(const char *host) {
  char own[HOST_NAME_MAX + 1] = "";
  gethostname(own, sizeof own);
  if (!strcmp(host, "localhost") || !strcmp(host, own)) return "127.0.0.1";
  if (strchr(host, ':') || host[strspn(host, "0123456789.")] == '\0') return host;
  note(REFUSED, process, host, 0);
  return NULL;
}

EXPORTED int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                         struct addrinfo **results) {
  if (!is_in_stack()) return real.getaddrinfo(host, service, hints, results);
  struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
  bool was_numeric = numeric.ai_flags & AI_NUMERICHOST;
  numeric.ai_flags = (numeric.ai_flags | AI_NUMERICHOST) & ~AI_ADDRCONFIG;
  if (host && !was_numeric && !(host = numeric_host(host))) return EAI_NONAME;
  return real.getaddrinfo(host, service, &numeric, results);
}

EXPORTED struct hostent *gethostbyname(const char *host) {
  if (is_in_stack() && !(host = numeric_host(host))) {
    h_errno = HOST_NOT_FOUND;
    return NULL;
  }
  return real.gethostbyname(host);
}
