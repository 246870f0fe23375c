/* Decides which addresses are within a run, and notes each try to reach another. */
#include <arpa/inet.h>

#include "sockets.h"

bool is_internet(const struct sockaddr *address) {
  return address && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
}

/* The port is at the same place in both families' addresses. */
uint16_t port_of(const struct sockaddr *address) {
  return ntohs(((const struct sockaddr_in *)address)->sin_port);
}

/* Gives an address as one of IPv4 that is of the same kind, in the host's byte order. */
static uint32_t host_of(const struct sockaddr *address) {
  if (address->sa_family == AF_INET)
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
  const struct in6_addr *host = &((const struct sockaddr_in6 *)address)->sin6_addr;
  if (IN6_IS_ADDR_V4MAPPED(host)) return ntohl(host->s6_addr32[3]);
  if (IN6_IS_ADDR_MULTICAST(host)) return INADDR_BROADCAST;
  return IN6_IS_ADDR_LOOPBACK(host) || IN6_IS_ADDR_UNSPECIFIED(host) ? INADDR_LOOPBACK
                                                                     : INADDR_DUMMY;
}

bool is_group(const struct sockaddr *address) {
  return IN_MULTICAST(host_of(address)) || host_of(address) == INADDR_BROADCAST;
}

bool is_within_run(const struct sockaddr *address) {
  uint32_t host = host_of(address);
  return host == INADDR_ANY || host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || is_group(address);
}

void note_refusal(const struct sockaddr *address, bool may_come_later) {
  if (may_come_later && world->was_bound[port_of(address)]) return;
  char host[INET6_ADDRSTRLEN], text[INET6_ADDRSTRLEN + 16];
  const void *bytes = &((const struct sockaddr_in6 *)address)->sin6_addr;
  if (address->sa_family == AF_INET) bytes = &((const struct sockaddr_in *)address)->sin_addr;
  inet_ntop(address->sa_family, bytes, host, sizeof host);
  snprintf(text, sizeof text, "%s port %d", host, port_of(address));
  note(REFUSED, process, text, may_come_later ? port_of(address) : 0);
}

bool may_reach(const struct sockaddr *address) {
  if (is_within_run(address)) return true;
  note_refusal(address, false);
  errno = ENETUNREACH;
  return false;
}

void write_address(int family, uint16_t port, struct sockaddr *address, socklen_t *size) {
  struct sockaddr_in four = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
  struct sockaddr_in6 six = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT, 0};
  socklen_t whole = family == AF_INET ? sizeof four : sizeof six;
  memcpy(address, family == AF_INET ? (void *)&four : &six, whole < *size ? whole : *size);
  *size = whole;
}

/* Gives the text by which a Unix socket's name is noted. An abstract one starts with @. */
static void describe_local(const struct sockaddr *address, socklen_t size, char *text,
                           size_t room) {
  const char *path = ((const struct sockaddr_un *)address)->sun_path;
  int length = (int)size - (int)offsetof(struct sockaddr_un, sun_path) - !path[0];
  snprintf(text, room, "%s%.*s", path[0] ? "" : "@", length > 0 ? length : 0, path + !path[0]);
}

/* Gives a number for a Unix socket's name, or 0 if it names no file. A file may have many paths. */
static uint64_t local_identity(const char *text) {
  struct stat status;
  if (text[0] != '@') return stat(text, &status) ? 0 : mix(status.st_dev, status.st_ino) | 1;
  uint64_t identity = 0;
  while (*text) identity = mix(identity, (uint64_t)*text++);
  return identity | 1;
}

/* The simulator's own names all start alike. Other Unix sockets must have been bound by the run. */
static bool is_local_within_run(const struct sockaddr *address, socklen_t size) {
  char text[sizeof(struct sockaddr_un)];
  describe_local(address, size, text, sizeof text);
  if (!strncmp(text, "@fibril_sim_", strlen("@fibril_sim_"))) return true;
  uint64_t identity = local_identity(text);
  if (!identity) return true; /* There is no such file, and the kernel will say so. */
  for (int index = 0; index < MAX_LOCAL_SOCKETS; index++) {
    if (world->local_sockets[index] == identity) return true;
  }
  note(REFUSED, process, text, 0);
  return false;
}

bool may_send_to(const struct sockaddr *address, socklen_t size) {
  if (is_simulator() || address->sa_family == AF_NETLINK) return true;
  if (address->sa_family == AF_UNIX && is_local_within_run(address, size)) return true;
  if (is_internet(address)) note_refusal(address, false);
  errno = ECONNREFUSED;
  return false;
}

void note_local_socket(const struct sockaddr *address, socklen_t size) {
  char text[sizeof(struct sockaddr_un)];
  describe_local(address, size, text, sizeof text);
  world->local_sockets[world->local_socket_count++ % MAX_LOCAL_SOCKETS] = local_identity(text);
}
