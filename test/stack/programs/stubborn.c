/* `stubborn WAY` waits for a thread of its own in a way that no library can see, and then prints.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int ends[2];
static volatile int is_done;

static void *finish(void *unused) {
  usleep(100000);
  is_done = write(ends[1], "\n", 1) == 1;
  return unused;
}

int main(int count, char **words) {
  pthread_t thread;
  if (count != 2 || pipe(ends) || pthread_create(&thread, NULL, finish, NULL)) return 1;
  if (!strcmp(words[1], "stdio")) fgetc(fdopen(ends[0], "r"));
  while (!strcmp(words[1], "spin") && !is_done) continue;
  pthread_join(thread, NULL);
  puts("done");
  fflush(stdout);
  while (!strcmp(words[1], "stays")) pause();
}
