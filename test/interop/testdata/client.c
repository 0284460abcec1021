// Drives Apache's C client against the server named by the argument. After "ready" it expects the
// server to be killed and started again.
#define THREADED
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

#define EXPECT(got, want)                                                      \
  do {                                                                         \
    long long value = (got);                                                   \
    if (value != (want)) {                                                     \
      printf("line %d: %s is %lld, want %s\n", __LINE__, #got, value, #want);  \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

static sem_t connected, notified;
static int last_event;

static void watcher(zhandle_t *zk, int type, int state, const char *path, void *context) {
  if (type != ZOO_SESSION_EVENT) {
    last_event = type;
    sem_post(&notified);
  } else if (state == ZOO_CONNECTED_STATE) {
    sem_post(&connected);
  }
}

static int next_event(void) {
  sem_wait(&notified);
  return last_event;
}

int main(int argc, char **argv) {
  char text[64];
  int length = sizeof text;
  struct Stat stat;
  struct String_vector children;
  const struct ACL_vector *open = &ZOO_OPEN_ACL_UNSAFE;

  setbuf(stdout, NULL);
  sem_init(&connected, 0, 0);
  sem_init(&notified, 0, 0);
  zhandle_t *zk = zookeeper_init(argv[1], watcher, 40000, NULL, NULL, 0);
  sem_wait(&connected);
  int64_t session = zoo_client_id(zk)->client_id;

  EXPECT(zoo_exists(zk, "/c", 1, &stat), ZNONODE);
  EXPECT(zoo_create(zk, "/c", NULL, -1, open, ZOO_PERSISTENT, NULL, 0), ZOK);
  EXPECT(next_event(), ZOO_CREATED_EVENT);
  EXPECT(zoo_get(zk, "/c", 1, text, &length, &stat), ZOK);
  EXPECT(length, -1);
  EXPECT(zoo_set(zk, "/c", "one", 3, 7), ZBADVERSION);
  EXPECT(zoo_set(zk, "/c", "one", 3, 0), ZOK);
  EXPECT(next_event(), ZOO_CHANGED_EVENT);

  EXPECT(zoo_get_children(zk, "/c", 1, &children), ZOK);
  EXPECT(children.count, 0);
  EXPECT(zoo_create2(zk, "/c/e", "", 0, open, ZOO_EPHEMERAL_SEQUENTIAL, text, sizeof text, &stat), ZOK);
  EXPECT(strcmp(text, "/c/e0000000000"), 0);
  EXPECT(stat.ephemeralOwner, session);
  EXPECT(next_event(), ZOO_CHILD_EVENT);

  zoo_op_t ops[2];
  zoo_op_result_t results[2];
  zoo_create_op_init(&ops[0], "/c/m", "", 0, open, ZOO_PERSISTENT, text, sizeof text);
  zoo_check_op_init(&ops[1], "/c", 0);
  EXPECT(zoo_multi(zk, 2, ops, results), ZBADVERSION);
  EXPECT(zoo_exists(zk, "/c/m", 0, &stat), ZNONODE);
  zoo_check_op_init(&ops[1], "/c", 1);
  EXPECT(zoo_multi(zk, 2, ops, results), ZOK);

  EXPECT(zoo_create(zk, "/c/own", "", 0, &ZOO_CREATOR_ALL_ACL, ZOO_PERSISTENT, NULL, 0), ZINVALIDACL);
  EXPECT(zoo_add_auth(zk, "digest", "ann:1", 5, NULL, NULL), ZOK);
  EXPECT(zoo_create(zk, "/c/own", "", 0, &ZOO_CREATOR_ALL_ACL, ZOO_PERSISTENT, NULL, 0), ZOK);
  EXPECT(zoo_exists(zk, "/c/own", 1, &stat), ZOK);

  // The session, its node, its identity and its watch must all come back.
  puts("ready");
  sem_wait(&connected);
  EXPECT(zoo_client_id(zk)->client_id, session);
  EXPECT(zoo_exists(zk, "/c/e0000000000", 0, &stat), ZOK);
  EXPECT(zoo_set(zk, "/c/own", "two", 3, 0), ZOK);
  EXPECT(next_event(), ZOO_CHANGED_EVENT);
  EXPECT(zookeeper_close(zk), ZOK);
  puts("done");
  return 0;
}
