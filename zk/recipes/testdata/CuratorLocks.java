import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.retry.RetryForever;

/** Answers each line "try|acquire|release mutex|read|write" with true or false. */
public class CuratorLocks {
  public static void main(String[] args) throws Exception {
    try (CuratorFramework client = CuratorFrameworkFactory.builder()
        .connectString(args[0]).ensembleTracker(false).retryPolicy(new RetryForever(100)).build()) {
      client.start();
      client.blockUntilConnected();
      InterProcessReadWriteLock shared = new InterProcessReadWriteLock(client, "/rw");
      Map<String, InterProcessLock> locks = Map.of(
          "mutex", new InterProcessMutex(client, "/mutex"), "read", shared.readLock(), "write", shared.writeLock());
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = input.readLine()) != null; ) {
        String[] words = line.split(" ");
        InterProcessLock lock = locks.get(words[1]);
        boolean done = true;
        switch (words[0]) {
          case "try" -> done = lock.acquire(0, TimeUnit.SECONDS);
          case "acquire" -> lock.acquire();
          default -> lock.release();
        }
        System.out.println(done);
      }
    }
  }
}
