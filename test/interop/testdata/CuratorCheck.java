import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;

/** Uses Curator's recipes from one client on each of the three servers in the arguments. */
public class CuratorCheck {
  static final List<CuratorFramework> clients = new ArrayList<>();

  public static void main(String[] servers) {
    try {
      for (String server : servers) {
        CuratorFramework client = CuratorFrameworkFactory.builder().connectString(server)
            .sessionTimeoutMs(40_000).connectionTimeoutMs(40_000).retryPolicy(new RetryNTimes(100, 100)).build();
        client.start();
        check(client.blockUntilConnected(2, MINUTES), "connects to " + server);
        clients.add(client);
      }
      CuratorFramework a = clients.get(0), b = clients.get(1), c = clients.get(2);
      for (var identity : a.getZookeeperClient().getZooKeeper().whoAmI()) {
        System.out.println("identity " + identity.getAuthScheme() + " " + identity.getUser());
      }
      mutex(a);
      readWriteLock(a, b, c);
      cache(a, b);
      ttl(a);
      transactions(c);
      leaderLatch(a, b, c);
      System.out.println("all recipes work");
      System.exit(0);
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }

  static void mutex(CuratorFramework reader) throws Exception {
    final int rounds = 20;
    reader.create().forPath("/counter", bytes("0"));
    AtomicInteger holders = new AtomicInteger();
    List<Callable<Void>> workers = new ArrayList<>();
    for (CuratorFramework client : clients) {
      workers.add(() -> {
        InterProcessMutex mutex = new InterProcessMutex(client, "/locks/mutex");
        for (int i = 0; i < rounds; i++) {
          mutex.acquire();
          check(holders.incrementAndGet() == 1, "the mutex has one holder");
          client.setData().forPath("/counter", bytes("" + (Integer.parseInt(read(client, "/counter")) + 1)));
          holders.decrementAndGet();
          mutex.release();
        }
        return null;
      });
    }
    for (Future<Void> worker : Executors.newCachedThreadPool().invokeAll(workers)) {
      worker.get();
    }
    await("every increment counts", () -> read(reader, "/counter").equals("" + rounds * clients.size()));
    await("the lock's containers go", () -> reader.checkExists().forPath("/locks") == null);
  }

  static void readWriteLock(CuratorFramework a, CuratorFramework b, CuratorFramework c) throws Exception {
    InterProcessMutex first = new InterProcessReadWriteLock(a, "/rw").readLock();
    InterProcessMutex second = new InterProcessReadWriteLock(b, "/rw").readLock();
    InterProcessMutex writer = new InterProcessReadWriteLock(c, "/rw").writeLock();
    check(first.acquire(2, MINUTES) && second.acquire(2, MINUTES), "readers share");
    check(!writer.acquire(100, MILLISECONDS), "readers keep a writer out");
    first.release();
    second.release();
    check(writer.acquire(2, MINUTES), "the writer gets in after them");
    check(!first.acquire(100, MILLISECONDS), "a writer keeps a reader out");
    writer.release();
  }

  static void cache(CuratorFramework watcher, CuratorFramework writer) throws Exception {
    BlockingQueue<String> events = new LinkedBlockingQueue<>();
    watcher.create().forPath("/cache");
    try (CuratorCache cache = CuratorCache.build(watcher, "/cache")) {
      cache.listenable().addListener(CuratorCacheListener.builder()
          .forInitialized(() -> events.add("initialized"))
          .forCreates(node -> events.add("created " + node.getPath()))
          .forChanges((old, node) -> events.add("changed " + node.getPath() + " to " + new String(node.getData(), UTF_8)))
          .forDeletes(node -> events.add("deleted " + node.getPath()))
          .build());
      cache.start();
      await("the cache loads", () -> events.contains("initialized") && events.contains("created /cache"));
      writer.create().creatingParentsIfNeeded().forPath("/cache/a/b", bytes("one"));
      await("the cache sees a new node", () -> events.contains("created /cache/a/b"));
      writer.setData().forPath("/cache/a/b", bytes("two"));
      await("the cache sees new data", () -> events.contains("changed /cache/a/b to two"));
      writer.delete().forPath("/cache/a/b");
      await("the cache sees a deletion", () -> events.contains("deleted /cache/a/b"));
      check(cache.get("/cache/a").isPresent() && cache.get("/cache/a/b").isEmpty(), "the cache matches the tree");
    }
  }

  static void ttl(CuratorFramework client) throws Exception {
    client.create().withTtl(3_600_000).withMode(CreateMode.PERSISTENT_WITH_TTL).forPath("/hour");
    String brief = client.create().withTtl(200).withMode(CreateMode.PERSISTENT_SEQUENTIAL_WITH_TTL).forPath("/brief");
    await("a node goes after its TTL", () -> client.checkExists().forPath(brief) == null);
    check(client.checkExists().forPath("/hour") != null, "a node stays until its TTL");
  }

  static void transactions(CuratorFramework client) throws Exception {
    var op = client.transactionOp();
    var results = client.transaction().forOperations(
        op.create().forPath("/txn", bytes("one")),
        op.create().withTtl(3_600_000).withMode(CreateMode.PERSISTENT_WITH_TTL).forPath("/txn/ttl"),
        op.setData().withVersion(0).forPath("/txn", bytes("two")),
        op.check().withVersion(1).forPath("/txn"));
    check(results.size() == 4 && results.get(2).getResultStat().getVersion() == 1, "a transaction reports each result");
    try {
      client.transaction().forOperations(op.delete().forPath("/txn/ttl"), op.check().withVersion(0).forPath("/txn"));
      check(false, "a stale version fails a transaction");
    } catch (KeeperException.BadVersionException expected) {
      check(client.checkExists().forPath("/txn/ttl") != null, "a failed transaction changes nothing");
    }
  }

  static void leaderLatch(CuratorFramework a, CuratorFramework b, CuratorFramework c) throws Exception {
    List<LeaderLatch> latches = new ArrayList<>();
    for (CuratorFramework client : List.of(a, b, c)) {
      LeaderLatch latch = new LeaderLatch(client, "/latch", "" + latches.size());
      latch.start();
      latches.add(latch);
      await("a candidate joins", () -> latch.getOurPath() != null);
    }
    awaitOnlyLeader(latches, 0);
    latches.get(0).close();
    awaitOnlyLeader(latches, 1);
    b.close(); // The latch stays open, so only the end of the session can free its node.
    check(latches.get(2).await(2, MINUTES), "the last candidate takes over from a closed session");
  }

  static void awaitOnlyLeader(List<LeaderLatch> latches, int index) throws Exception {
    check(latches.get(index).await(2, MINUTES), "candidate " + index + " leads");
    check(Collections.frequency(latches.stream().map(LeaderLatch::hasLeadership).toList(), true) == 1, "one leads");
  }

  static void await(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + MINUTES.toNanos(2);
    while (!condition.call()) {
      check(System.nanoTime() < deadline, what);
      Thread.sleep(20);
    }
  }

  static void check(boolean holds, String what) {
    if (!holds) {
      throw new AssertionError("expected: " + what);
    }
  }

  static String read(CuratorFramework client, String path) throws Exception {
    return new String(client.getData().forPath(path), UTF_8);
  }

  static byte[] bytes(String text) {
    return text.getBytes(UTF_8);
  }
}
