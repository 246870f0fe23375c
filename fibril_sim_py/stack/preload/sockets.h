/* Declares what the files about descriptors and the run's private network share. */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "schedule.h"

typedef struct {
  struct sockaddr_un address;
  socklen_t size;
} LocalName;

/* These kinds of socket stand in for those of the Internet. */
enum { NO_STAND_IN, UDP = 'u', TCP4 = '4', TCP6 = '6' };

/* descriptors.c */

/* Waits for a descriptor. Gives false, and sets errno, if the call must fail. */
bool await_descriptor(int descriptor, short events, int64_t deadline_ns);
bool is_satisfied(Outcome outcome);

/* Wakes the writers that wait for room, and gives the size back. */
ssize_t after_reading(ssize_t size);

size_t total_size(const struct iovec *parts, size_t count);

/* socket_io.c */

/* Gives when a call on a socket must give up. `option` is SO_RCVTIMEO or SO_SNDTIMEO. */
int64_t socket_deadline(int descriptor, int flags, int option);

/* network.c */

LocalName stand_in_name(int kind, unsigned number);

/* Gives the kind of a stand-in, and its port or its endpoint's index. */
int stand_in_kind(int descriptor, unsigned *number);

uint16_t next_ephemeral_port(void);

/* Says that a socket may have become ready, in any process. */
void notify_peers(void);

/* addresses.c */

bool is_internet(const struct sockaddr *address);
bool is_group(const struct sockaddr *address);
bool is_within_run(const struct sockaddr *address);
uint16_t port_of(const struct sockaddr *address);
void write_address(int family, uint16_t port, struct sockaddr *address, socklen_t *size);

/* These tell whether a stand-in, or else any other socket, may use an address. If not, the refusal
 * is noted and errno is set. */
bool may_reach(const struct sockaddr *address);
bool may_send_to(const struct sockaddr *address, socklen_t size);

void note_refusal(const struct sockaddr *address, bool may_come_later);
void note_local_socket(const struct sockaddr *address, socklen_t size);

/* datagrams.c */

Endpoint *endpoint_of(int descriptor);
int open_endpoint(int descriptor, int family);
int bind_endpoint(Endpoint *endpoint, int descriptor, uint16_t port);
void shut_endpoint(Endpoint *endpoint, int descriptor);
void free_if_closed(Endpoint *endpoint);
ssize_t send_datagram(Endpoint *sender, int descriptor, const struct msghdr *message);
ssize_t receive_datagram(Endpoint *endpoint, int descriptor, struct msghdr *message, int flags);
