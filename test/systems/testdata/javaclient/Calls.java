import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.Watcher.Event.EventType;
import org.apache.zookeeper.Watcher.WatcherType;
import org.apache.zookeeper.ZKUtil;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/** One round of a release's everyday calls, under a node of its own. */
final class Calls {
    /** The digest id of owner:secret. */
    static final String OWNER_DIGEST = "owner:Vj++wdU3sMAbt+g9TyKj1BT+usI=";

    interface Action {
        void run() throws Exception;
    }

    static void make(String release, ZooKeeper zk, String root) throws Exception {
        zk.create(root, Checks.bytes("one"), Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        since34(zk, root);
        if (!release.startsWith("3.4.")) {
            Since35.make(zk, root);
        }
        if (release.startsWith("3.9.")) {
            Since36.make(zk, root);
        }
        ZKUtil.deleteRecursive(zk, root);
        refused(Code.NONODE, () -> zk.getData(root, false, null));
    }

    private static void since34(ZooKeeper zk, String root) throws Exception {
        Events events = new Events();
        Stat stat = new Stat();
        Checks.check(Checks.text(zk.getData(root, events, stat)).equals("one") && stat.getVersion() == 0, "the first data");
        Checks.check(zk.setData(root, Checks.bytes("two"), 0).getMzxid() > stat.getMzxid(), "a later zxid");
        events.expect(EventType.NodeDataChanged, root);
        refused(Code.BADVERSION, () -> zk.setData(root, null, 0));
        refused(Code.NODEEXISTS, () -> zk.create(root, null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT));

        Checks.check(zk.getChildren(root, events).isEmpty(), "no children");
        String member = zk.create(root + "/m-", null, Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL_SEQUENTIAL);
        events.expect(EventType.NodeChildrenChanged, root);
        Checks.check(member.equals(root + "/m-0000000000"), "the first number");
        Checks.check(zk.exists(member, events).getEphemeralOwner() == zk.getSessionId(), "the session owns its node");
        Checks.check(zk.getChildren(root, false, stat).equals(List.of("m-0000000000")) && stat.getNumChildren() == 1, "one child");
        refused(Code.NOCHILDRENFOREPHEMERALS, () -> zk.create(member + "/a", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT));
        refused(Code.NOTEMPTY, () -> zk.delete(root, -1));

        Checks.check(zk.setACL(member, Ids.READ_ACL_UNSAFE, 0).getAversion() == 1, "a new ACL version");
        Checks.check(zk.getACL(member, stat).equals(Ids.READ_ACL_UNSAFE), "the new ACL");
        // Not on the member: Apache may still let a write through that closely follows setACL.
        String sealed = zk.create(root + "/sealed", null, Ids.READ_ACL_UNSAFE, CreateMode.PERSISTENT);
        refused(Code.NOAUTH, () -> zk.setData(sealed, null, -1));
        zk.delete(sealed, 0);

        Op create = Op.create(root + "/a", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        refused(Code.BADVERSION, () -> zk.multi(List.of(create, Op.check(root, 0))));
        List<OpResult> results = zk.multi(List.of(create, Op.check(root, 1), Op.setData(root, null, 1), Op.delete(member, 0)));
        Checks.check(((OpResult.SetDataResult) results.get(2)).getStat().getVersion() == 2, "a multi's results");
        events.expect(EventType.NodeDeleted, member);
        sync(zk);
    }

    private static final class Since35 {
        static void make(ZooKeeper zk, String root) throws Exception {
            Stat stat = new Stat();
            zk.create(root + "/container", null, Ids.OPEN_ACL_UNSAFE, CreateMode.CONTAINER, stat);
            Checks.check(stat.equals(zk.exists(root + "/container", false)), "create gives the Stat");
            zk.create(root + "/ttl", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_WITH_TTL, stat, TimeUnit.HOURS.toMillis(1));
            Events events = new Events();
            zk.getData(root, events, null);
            zk.removeAllWatches(root, WatcherType.Data, false);
            events.expect(EventType.DataWatchRemoved, root);
            Checks.check(Checks.text(zk.getConfig(false, stat)).contains("server.3="), "the ensemble's configuration");
        }
    }

    private static final class Since36 {
        static void make(ZooKeeper zk, String root) throws Exception {
            Events events = new Events();
            String deep = root + "/a/b";
            zk.addWatch(root, events, AddWatchMode.PERSISTENT_RECURSIVE);
            Stat stat = new Stat();
            zk.create(deep, Checks.bytes("deep"), Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL, stat);
            Checks.check(events.expect(EventType.NodeCreated, deep).getZxid() == stat.getCzxid(), "an event has its write's zxid");
            zk.removeWatches(root, events, WatcherType.PersistentRecursive, false);
            Checks.check(zk.getEphemerals(root).equals(List.of(deep)), "the session's ephemerals");
            Checks.check(zk.getAllChildrenNumber(root) == 4, "the count of descendants");
            List<OpResult> reads = zk.multi(List.of(Op.getData(deep), Op.getChildren(root)));
            Checks.check(Checks.text(((OpResult.GetDataResult) reads.get(0)).getData()).equals("deep"), "a multi's data");
            List<String> children = ((OpResult.GetChildrenResult) reads.get(1)).getChildren();
            Checks.check(Set.copyOf(children).equals(Set.of("a", "container", "ttl")), "a multi's children");
            var identities = zk.whoAmI();
            if (identities == null) { // The client ignores this call's error code.
                throw new KeeperException.ConnectionLossException();
            }
            Checks.check(identities.stream().anyMatch(id -> id.getAuthScheme().equals("sasl") && id.getUser().equals("alice")), "the login");
        }
    }

    static void sync(ZooKeeper zk) throws Exception {
        CompletableFuture<Code> done = new CompletableFuture<>();
        zk.sync("/", (code, path, context) -> done.complete(Code.get(code)), null);
        if (done.get() != Code.OK) {
            throw KeeperException.create(done.get());
        }
    }

    static void refused(Code want, Action call) throws Exception {
        try {
            call.run();
        } catch (KeeperException e) {
            if (e.code() != want) {
                throw e;
            }
            return;
        }
        throw new AssertionError("expected: " + want);
    }

    /** The events of a client's own writes, which come before their replies. */
    private static final class Events implements Watcher {
        private final BlockingQueue<WatchedEvent> queue = new LinkedBlockingQueue<>();

        @Override
        public void process(WatchedEvent event) {
            queue.add(event);
        }

        WatchedEvent expect(EventType type, String path) throws Exception {
            WatchedEvent event;
            do {
                event = queue.poll(Checks.PATIENCE_SECONDS, TimeUnit.SECONDS);
                Checks.check(event != null, type + " of " + path);
            } while (event.getType() == EventType.None);
            Checks.check(event.getType() == type && event.getPath().equals(path), type + " of " + path + ", not " + event);
            return event;
        }
    }
}
