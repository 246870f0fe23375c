/* Carries UDP through the world's memory.
 *
 * The kernel's UDP would drop a large message that is sent before its reader has had a turn, by a
 * limit that differs between machines. The Unix socket that stands in for an endpoint holds one
 * byte while the endpoint has datagrams, so that `poll` and its kin work on it as they are.
 */
#include "sockets.h"

enum { MAX_DATAGRAM_BYTES = 65507 };

/* Fast DDS announces itself to a group just before it begins to listen. An answer that took no time
 * would be lost, and the newcomer would know nobody for three seconds. */
#define GROUP_DELAY_NS (2 * MILLISECOND)

/* Says which socket a reader waits on. The entry may be freed and used again meanwhile. */
typedef struct {
  const Endpoint *endpoint;
  uint64_t serial;
} Reader;

#define EACH_ENDPOINT(name)                                                                        \
  for (Endpoint *name = world->endpoints; name < world->endpoints + world->endpoint_count; name++) \
    if (name->serial)

static unsigned number_of(const Endpoint *endpoint) {
  return (unsigned)(endpoint - world->endpoints);
}
static Key key_of(const Endpoint *endpoint) { return FIRST_ENDPOINT_KEY + number_of(endpoint); }
static Chunk *chunk_at(uint32_t index) { return &world->chunks[index]; }

Endpoint *endpoint_of(int descriptor) {
  unsigned number;
  return stand_in_kind(descriptor, &number) == UDP ? &world->endpoints[number] : NULL;
}

static void drop_first_datagram(Endpoint *endpoint) {
  uint32_t first = endpoint->first_datagram, last = first;
  endpoint->first_datagram = chunk_at(first)->next_datagram;
  endpoint->queued_bytes -= sizeof(Chunk);
  for (; chunk_at(last)->next_chunk; last = chunk_at(last)->next_chunk) {
    endpoint->queued_bytes -= sizeof(Chunk);
  }
  chunk_at(last)->next_chunk = world->free_chunk;
  world->free_chunk = first;
}

/* Gives 0 if there is no room. */
static uint32_t take_chunk(void) {
  uint32_t index = world->free_chunk;
  if (index) {
    world->free_chunk = chunk_at(index)->next_chunk;
  } else if (world->chunk_count < MAX_CHUNKS) {
    index = world->chunk_count++;
  }
  chunk_at(index)->next_chunk = chunk_at(index)->next_datagram = 0;
  return index;
}

/* Copies the first `size` bytes between a datagram and a message's parts. */
static void copy(uint32_t chunk, const struct iovec *part, size_t size, bool is_sending) {
  for (size_t in_chunk = 0, in_part = 0; size;) {
    size_t piece = CHUNK_BYTES - in_chunk;
    if (piece > part->iov_len - in_part) piece = part->iov_len - in_part;
    if (piece > size) piece = size;
    if (piece) {
      char *ours = chunk_at(chunk)->data + in_chunk, *theirs = (char *)part->iov_base + in_part;
      memcpy(is_sending ? ours : theirs, is_sending ? theirs : ours, piece);
    }
    size -= piece;
    if ((in_chunk += piece) == CHUNK_BYTES) {
      chunk = chunk_at(chunk)->next_chunk;
      in_chunk = 0;
    }
    if ((in_part += piece) == part->iov_len) {
      part++;
      in_part = 0;
    }
  }
}

/* Any stand-in's descriptor can make an endpoint readable. Only its own can undo that. */
static void update_readiness(Endpoint *endpoint, int descriptor) {
  bool is_readable = endpoint->first_datagram || endpoint->is_shut;
  if (is_readable == endpoint->is_readable) return;
  char byte = 0;
  if (is_readable) {
    LocalName name = stand_in_name(UDP, number_of(endpoint));
    long sent =
        real.syscall(SYS_sendto, descriptor, &byte, 1, MSG_DONTWAIT, &name.address, name.size);
    endpoint->is_readable = sent == 1;
    wake_pollers(&world->processes[endpoint->process]);
  } else {
    real.syscall(SYS_recvfrom, descriptor, &byte, 1, MSG_DONTWAIT, NULL, NULL);
    endpoint->is_readable = false;
  }
}

/* Tells whether any thread was waiting to read. */
static bool wake_readers(const Endpoint *endpoint) {
  bool has_reader = false;
  EACH_THREAD(thread) {
    if (thread->key != key_of(endpoint)) continue;
    make_ready(thread);
    has_reader = true;
  }
  return has_reader;
}

/* A descriptor may have copies in any process. The name lasts until the last is closed. */
void free_if_closed(Endpoint *endpoint) {
  int probe = real.socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return;
  LocalName name = stand_in_name(UDP, number_of(endpoint));
  bool is_open = !real.syscall(SYS_connect, probe, &name.address, name.size);
  machine_close(probe);
  if (is_open) return;
  while (endpoint->first_datagram) drop_first_datagram(endpoint);
  endpoint->serial = 0;
  wake_readers(endpoint);
}

void free_closed_endpoints(void) {
  EACH_ENDPOINT(endpoint) {
    const Process *owner = &world->processes[endpoint->process];
    if (!owner->is_used || (self && owner == process)) free_if_closed(endpoint);
  }
}

int open_endpoint(int descriptor, int family) {
  begin_change();
  int index = 0;
  while (index < world->endpoint_count && world->endpoints[index].serial) index++;
  LocalName name = stand_in_name(UDP, (unsigned)index);
  int result = index < MAX_ENDPOINTS
                   ? real.bind(descriptor, (struct sockaddr *)&name.address, name.size)
                   : -1;
  if (!result) {
    world->endpoints[index] =
        (Endpoint){.serial = ++world->serials, .process = index_of(process), .family = family};
    if (index == world->endpoint_count) world->endpoint_count++;
  }
  end_change();
  return result;
}

static bool is_port_free(const Endpoint *asker, uint16_t port, bool may_share) {
  EACH_ENDPOINT(other) {
    if (other->port != port || other->family != asker->family) continue;
    if (may_share && other->is_shared) continue;
    free_if_closed(other); /* It may have been closed by a call that we do not see. */
    if (other->serial) return false;
  }
  return true;
}

int bind_endpoint(Endpoint *endpoint, int descriptor, uint16_t port) {
  if (endpoint->port) return fail(EINVAL);
  int is_shared = 0;
  real.getsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &is_shared, &(socklen_t){sizeof is_shared});
  begin_change();
  bool is_free = port && is_port_free(endpoint, port, is_shared);
  if (!port) {
    do port = next_ephemeral_port();
    while (!(is_free = is_port_free(endpoint, port, false)));
  }
  if (is_free) {
    endpoint->port = port;
    endpoint->is_shared = is_shared;
    world->was_bound[port] = true;
  }
  end_change();
  return is_free ? 0 : fail(EADDRINUSE);
}

void shut_endpoint(Endpoint *endpoint, int descriptor) {
  begin_change();
  endpoint->is_shut = true;
  wake_readers(endpoint);
  update_readiness(endpoint, descriptor);
  end_change();
}

static void deliver(Endpoint *receiver, const Endpoint *sender, int descriptor,
                    const struct msghdr *message, size_t size, int64_t arrival_ns) {
  if (receiver->queued_bytes >= MAX_QUEUED_BYTES || receiver->is_shut) return;
  if (receiver->peer_port && receiver->peer_port != sender->port) return;
  uint32_t first = take_chunk(), last = first;
  size_t chunks = 1;
  for (; last && chunks * CHUNK_BYTES < size; chunks++) {
    uint32_t next = take_chunk();
    chunk_at(last)->next_chunk = next;
    last = next;
  }
  if (!last) { /* The world's memory is full, so the datagram is lost. */
    world->free_chunk = first;
    return;
  }
  chunk_at(first)->size = (uint32_t)size;
  chunk_at(first)->source_port = sender->port;
  chunk_at(first)->arrival_ns = arrival_ns;
  copy(first, message->msg_iov, size, true);
  if (receiver->first_datagram) {
    chunk_at(receiver->last_datagram)->next_datagram = first;
  } else {
    receiver->first_datagram = first;
  }
  receiver->last_datagram = first;
  receiver->queued_bytes += chunks * sizeof(Chunk);
  if (!wake_readers(receiver)) update_readiness(receiver, descriptor);
}

ssize_t send_datagram(Endpoint *sender, int descriptor, const struct msghdr *message) {
  struct sockaddr_in peer;
  const struct sockaddr *address = message->msg_name;
  if (!address) {
    if (!sender->peer_port) return fail(EDESTADDRREQ);
    write_address(AF_INET, sender->peer_port, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    address = (struct sockaddr *)&peer;
  }
  if (!is_internet(address)) return fail(EAFNOSUPPORT);
  if (!may_reach(address)) return -1;
  size_t size = total_size(message->msg_iov, message->msg_iovlen);
  if (size > MAX_DATAGRAM_BYTES) return fail(EMSGSIZE);
  uint16_t port = port_of(address);
  if (!port) return fail(EINVAL);
  if (!sender->port && bind_endpoint(sender, descriptor, 0)) return -1;
  bool is_for_all = is_group(address);
  int64_t arrival_ns = is_for_all ? deadline_after(GROUP_DELAY_NS) : 0;
  begin_change();
  Endpoint *newest = NULL;
  EACH_ENDPOINT(receiver) {
    if (receiver->port != port) continue;
    if (is_for_all) deliver(receiver, sender, descriptor, message, size, arrival_ns);
    if (!newest || receiver->serial > newest->serial) newest = receiver;
  }
  if (newest && !is_for_all) deliver(newest, sender, descriptor, message, size, arrival_ns);
  end_change();
  if (!newest && !is_for_all) note_refusal(address, true);
  return (ssize_t)size;
}

static bool has_news(void *argument) {
  const Reader *reader = argument;
  const Endpoint *endpoint = reader->endpoint;
  return endpoint->serial != reader->serial || endpoint->first_datagram || endpoint->is_shut;
}

ssize_t receive_datagram(Endpoint *endpoint, int descriptor, struct msghdr *message, int flags) {
  Reader reader = {endpoint, endpoint->serial};
  for (;;) { /* Another reader may take the datagram while this one is late. */
    if (!has_news(&reader)) {
      int64_t deadline_ns = socket_deadline(descriptor, flags, SO_RCVTIMEO);
      if (!is_satisfied(wait_until(has_news, &reader, key_of(endpoint), deadline_ns, RESTARTABLE)))
        return -1;
    } else if (endpoint->first_datagram &&
               chunk_at(endpoint->first_datagram)->arrival_ns > world->now_ns) {
      pause_until(chunk_at(endpoint->first_datagram)->arrival_ns);
    } else {
      break;
    }
  }
  if (endpoint->serial != reader.serial) return fail(EBADF);
  message->msg_controllen = 0;
  message->msg_flags = 0;
  if (!endpoint->first_datagram) return 0;
  begin_change();
  const Chunk *datagram = chunk_at(endpoint->first_datagram);
  size_t size = datagram->size, room = total_size(message->msg_iov, message->msg_iovlen);
  if (size > room) message->msg_flags = MSG_TRUNC;
  copy(endpoint->first_datagram, message->msg_iov, size < room ? size : room, false);
  if (message->msg_name) {
    write_address(endpoint->family, datagram->source_port, message->msg_name,
                  &message->msg_namelen);
  }
  if (!(flags & MSG_PEEK)) drop_first_datagram(endpoint);
  update_readiness(endpoint, descriptor);
  end_change();
  note_progress();
  return (ssize_t)(size < room || flags & MSG_TRUNC ? size : room);
}
