/* Gives a run a network of its own, in which all its processes are on one machine's loopback.
 *
 * No socket of the Internet is ever opened. A Unix socket stands in for each, under an abstract
 * name that holds the world's. So nothing can leave or enter, whatever a middleware's profiles say,
 * and runs side by side can use the same ports. TCP is a Unix stream. For UDP, see datagrams.c.
 */
#include "sockets.h"

enum { FIRST_EPHEMERAL_PORT = 32768, EPHEMERAL_PORTS = 28232 };

LocalName stand_in_name(int kind, unsigned number) {
  LocalName name = {.address.sun_family = AF_UNIX};
  char *end = stpcpy(name.address.sun_path + 1, world_path);
  *end++ = (char)kind;
  for (int shift = 12; shift >= 0; shift -= 4) *end++ = (char)('a' + (number >> shift & 15));
  name.size = (socklen_t)(end - (char *)&name.address);
  return name;
}

static int kind_of_name(const LocalName *name, unsigned *number) {
  size_t length = strlen(world_path);
  const char *path = name->address.sun_path;
  bool is_ours = name->address.sun_family == AF_UNIX &&
                 name->size == offsetof(struct sockaddr_un, sun_path) + 1 + length + 5 &&
                 !path[0] && !memcmp(path + 1, world_path, length);
  if (!is_ours) return NO_STAND_IN;
  const char *rest = path + 1 + length;
  if (number) *number = 0;
  for (int index = 1; number && index <= 4; index++)
    *number = *number << 4 | (unsigned)(rest[index] - 'a');
  return rest[0];
}

int stand_in_kind(int descriptor, unsigned *number) {
  LocalName name = {.size = sizeof name.address};
  int saved_errno = errno;
  bool has_name = !real.getsockname(descriptor, (struct sockaddr *)&name.address, &name.size);
  errno = saved_errno;
  return has_name ? kind_of_name(&name, number) : NO_STAND_IN;
}

uint16_t next_ephemeral_port(void) {
  world->ephemeral_ports = (uint16_t)((world->ephemeral_ports + 1) % EPHEMERAL_PORTS);
  return (uint16_t)(FIRST_EPHEMERAL_PORT + world->ephemeral_ports);
}

void notify_peers(void) {
  begin_change();
  wake_pollers(NULL);
  end_change();
}

static int option_of(int descriptor, int option) {
  int value = 0;
  real.getsockopt(descriptor, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
  return value;
}

EXPORTED int socket(int family, int type, int protocol) {
  bool is_virtual = is_scheduled();
  bool is_guarded = world && !is_simulator();
  if (family == AF_UNIX || family == AF_NETLINK || !(is_virtual || is_guarded)) {
    return real.socket(family, type, protocol);
  }
  int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
  bool has_stand_in =
      (family == AF_INET || family == AF_INET6) && (kind == SOCK_DGRAM || kind == SOCK_STREAM);
  if (!is_virtual || !has_stand_in) {
    if (!is_guarded) return real.socket(family, type, protocol);
    char text[64];
    snprintf(text, sizeof text, "a socket of family %d and type %d", family, kind);
    note(REFUSED, process, text, 0);
    return fail(EAFNOSUPPORT);
  }
  int descriptor = real.socket(AF_UNIX, type, 0);
  if (descriptor >= 0 && kind == SOCK_DGRAM && open_endpoint(descriptor, family)) {
    machine_close(descriptor);
    return fail(ENOBUFS);
  }
  return descriptor;
}

/* A socket from before the world was made is a real one. */
static bool is_stand_in_call(int descriptor, const struct sockaddr *address) {
  return is_internet(address) && option_of(descriptor, SO_DOMAIN) == AF_UNIX;
}

static int bind_stream(int descriptor, int family, uint16_t wanted) {
  for (int tries = 0; tries < EPHEMERAL_PORTS; tries++) {
    uint16_t port = wanted ? wanted : next_ephemeral_port();
    LocalName name = stand_in_name(family == AF_INET ? TCP4 : TCP6, port);
    if (!real.bind(descriptor, (struct sockaddr *)&name.address, name.size)) {
      world->was_bound[port] = true;
      return 0;
    }
    if (wanted || errno != EADDRINUSE) break;
  }
  return -1;
}

EXPORTED int bind(int descriptor, __CONST_SOCKADDR_ARG given, socklen_t size) {
  const struct sockaddr *address = given.__sockaddr__;
  if (!is_scheduled()) return real.bind(descriptor, address, size);
  if (!is_stand_in_call(descriptor, address)) {
    int result = real.bind(descriptor, address, size);
    if (!result && address->sa_family == AF_UNIX) note_local_socket(address, size);
    return result;
  }
  if (!is_within_run(address)) return fail(EADDRNOTAVAIL);
  Endpoint *endpoint = endpoint_of(descriptor);
  if (endpoint) return bind_endpoint(endpoint, descriptor, port_of(address));
  return bind_stream(descriptor, address->sa_family, port_of(address));
}

static int connect_stream(int descriptor, const struct sockaddr *address) {
  if (!stand_in_kind(descriptor, NULL) && bind_stream(descriptor, address->sa_family, 0)) return -1;
  const int kinds[] = {TCP4, TCP6};
  for (int index = 0; index < COUNT_OF(kinds); index++) {
    LocalName name = stand_in_name(kinds[index], port_of(address));
    if (!real.connect(descriptor, (struct sockaddr *)&name.address, name.size)) return 0;
    if (errno != ECONNREFUSED) return -1;
  }
  note_refusal(address, true);
  return fail(ECONNREFUSED);
}

EXPORTED int connect(int descriptor, __CONST_SOCKADDR_ARG given, socklen_t size) {
  const struct sockaddr *address = given.__sockaddr__;
  if (!is_scheduled()) return real.connect(descriptor, address, size);
  int result;
  if (is_stand_in_call(descriptor, address)) {
    if (!may_reach(address)) return -1;
    Endpoint *endpoint = endpoint_of(descriptor);
    if (endpoint) {
      endpoint->peer_port = port_of(address);
      return endpoint->port ? 0 : bind_endpoint(endpoint, descriptor, 0);
    }
    result = connect_stream(descriptor, address);
  } else {
    result = may_send_to(address, size) ? real.connect(descriptor, address, size) : -1;
  }
  if (!result) notify_peers();
  return result;
}

/* The listener's queue takes all comers, since a `connect` could not wait for room in turn. */
EXPORTED int listen(int descriptor, int backlog) {
  if (is_scheduled()) backlog = SOMAXCONN;
  return real.listen(descriptor, backlog);
}

EXPORTED int getsockname(int descriptor, __SOCKADDR_ARG address, socklen_t *size) {
  unsigned number;
  int kind = is_scheduled() ? stand_in_kind(descriptor, &number) : NO_STAND_IN;
  if (!kind) return real.getsockname(descriptor, address, size);
  if (kind == UDP) {
    const Endpoint *endpoint = &world->endpoints[number];
    write_address(endpoint->family, endpoint->port, address.__sockaddr__, size);
  } else {
    write_address(kind == TCP4 ? AF_INET : AF_INET6, (uint16_t)number, address.__sockaddr__, size);
  }
  return 0;
}

EXPORTED int getpeername(int descriptor, __SOCKADDR_ARG address, socklen_t *size) {
  unsigned number;
  int kind = is_scheduled() ? stand_in_kind(descriptor, &number) : NO_STAND_IN;
  if (!kind) return real.getpeername(descriptor, address, size);
  if (kind == UDP) {
    const Endpoint *endpoint = &world->endpoints[number];
    if (!endpoint->peer_port) return fail(ENOTCONN);
    write_address(endpoint->family, endpoint->peer_port, address.__sockaddr__, size);
    return 0;
  }
  LocalName peer = {.size = sizeof peer.address};
  if (real.getpeername(descriptor, (struct sockaddr *)&peer.address, &peer.size)) return -1;
  kind_of_name(&peer, &number);
  write_address(kind == TCP4 ? AF_INET : AF_INET6, (uint16_t)number, address.__sockaddr__, size);
  return 0;
}

EXPORTED int accept4(int descriptor, __SOCKADDR_ARG address, socklen_t *size, int flags) {
  if (!is_scheduled() || !option_of(descriptor, SO_ACCEPTCONN)) {
    return real.accept4(descriptor, address, size, flags);
  }
  if (!await_descriptor(descriptor, POLLIN, socket_deadline(descriptor, 0, SO_RCVTIMEO))) return -1;
  int accepted = real.accept4(descriptor, (struct sockaddr *)NULL, NULL, flags);
  if (accepted >= 0 && address.__sockaddr__) getpeername(accepted, address, size);
  return accepted;
}

EXPORTED int accept(int descriptor, __SOCKADDR_ARG address, socklen_t *size) {
  return accept4(descriptor, address, size, 0);
}

EXPORTED int shutdown(int descriptor, int direction) {
  if (!is_scheduled()) return real.shutdown(descriptor, direction);
  Endpoint *endpoint = endpoint_of(descriptor);
  if (endpoint) {
    if (direction != SHUT_WR) shut_endpoint(endpoint, descriptor);
    return endpoint->peer_port ? 0 : fail(ENOTCONN); /* Linux too shuts it, and then fails. */
  }
  int result = real.shutdown(descriptor, direction);
  if (!result) notify_peers();
  return result;
}

/* A stand-in needs no option of IP, TCP or UDP. Every socket on a port hears its groups. */
static bool is_idle_option(int descriptor, int level) {
  return level != SOL_SOCKET && is_scheduled() && option_of(descriptor, SO_DOMAIN) == AF_UNIX;
}

EXPORTED int setsockopt(int descriptor, int level, int option, const void *value, socklen_t size) {
  if (is_idle_option(descriptor, level)) return 0;
  if (is_scheduled() && level == SOL_SOCKET && option == SO_REUSEPORT) option = SO_REUSEADDR;
  return real.setsockopt(descriptor, level, option, value, size);
}

EXPORTED int getsockopt(int descriptor, int level, int option, void *value, socklen_t *size) {
  if (is_idle_option(descriptor, level)) {
    memset(value, 0, *size);
    return 0;
  }
  bool is_buffer_size = level == SOL_SOCKET && (option == SO_RCVBUF || option == SO_SNDBUF);
  if (is_scheduled() && is_buffer_size && *size == sizeof(int) && endpoint_of(descriptor)) {
    *(int *)value = MAX_QUEUED_BYTES; /* The machine's own limits must not show. */
    return 0;
  }
  return real.getsockopt(descriptor, level, option, value, size);
}
