import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.solr.client.solrj.SolrQuery;
import org.apache.solr.client.solrj.impl.CloudHttp2SolrClient;
import org.apache.solr.client.solrj.impl.CloudSolrClient;
import org.apache.solr.client.solrj.request.CollectionAdminRequest;
import org.apache.solr.common.SolrInputDocument;
import org.apache.solr.common.cloud.DocCollection;
import org.apache.solr.common.cloud.Replica;
import org.apache.solr.common.cloud.ZkMaintenanceUtils;
import org.apache.solr.common.cloud.ZkStateReader;
import org.apache.solr.common.util.Utils;

/** Solr's user, with SolrJ's client that follows the cluster in ZooKeeper. Arguments: the connect string, the config set's directory, and the number of nodes. */
public final class SolrDriver {
    private static final String COLLECTION = "items";

    private final CloudSolrClient solr;
    private final ZkStateReader cluster;
    private final int nodes;

    private SolrDriver(String connectString, int nodes) {
        this.solr = new CloudHttp2SolrClient.Builder(List.of(connectString), Optional.empty()).build();
        this.cluster = ZkStateReader.from(solr);
        this.nodes = nodes;
    }

    public static void main(String[] args) throws Exception {
        Driver driver = new Driver();
        SolrDriver user = new SolrDriver(args[0], Integer.parseInt(args[2]));
        user.create(Path.of(args[1]));

        driver.work("documents", 100, user::index);
        driver.readBack("documents", user::documents);
        driver.work("queries", 200, number -> user.solr.query(COLLECTION, new SolrQuery("*:*")));
        // Each goes through the overseer's queue in ZooKeeper, and ends as a write there.
        driver.work("aliases", 500, number -> CollectionAdminRequest.createAlias(String.valueOf(number), COLLECTION).process(user.solr));
        driver.readBack("aliases", user::aliases);

        driver.command("overseer", words -> user.overseer());
        driver.command("leaders", words -> user.leaders());
        driver.command("live", words -> String.join(" ", user.cluster.getClusterState().getLiveNodes()));
        driver.command("whole", words -> user.whole());
        driver.serve();
    }

    private void create(Path configSet) throws Exception {
        // What `bin/solr zk upconfig` calls.
        ZkMaintenanceUtils.uploadToZK(cluster.getZkClient(), configSet, "/configs/" + COLLECTION, ZkMaintenanceUtils.UPLOAD_FILENAME_EXCLUDE_PATTERN);
        CollectionAdminRequest.createCollection(COLLECTION, COLLECTION, 2, 2).process(solr);
        while (!whole()) {
            Driver.pause(100);
        }
    }

    private void index(long number) throws Exception {
        solr.add(COLLECTION, new SolrInputDocument("id", String.valueOf(number)));
    }

    /** The documents that a search finds, whichever node's replicas answer it. */
    private Set<Long> documents() throws Exception {
        solr.commit(COLLECTION);
        Set<Long> everywhere = search(new SolrQuery("*:*"));
        for (Replica replica : collection().getReplicas()) {
            everywhere.retainAll(search(new SolrQuery("*:*").setParam("shards.preference", "replica.location:" + replica.getCoreUrl())));
        }
        return everywhere;
    }

    private Set<Long> search(SolrQuery query) throws Exception {
        return solr.query(COLLECTION, query.setRows(1_000_000)).getResults().stream()
                .map(document -> Long.valueOf((String) document.get("id")))
                .collect(Collectors.toCollection(TreeSet::new));
    }

    private Set<Long> aliases() throws Exception {
        return new CollectionAdminRequest.ListAliases().process(solr).getAliases().keySet().stream().map(Long::valueOf).collect(Collectors.toSet());
    }

    private String overseer() throws Exception {
        return (String) CollectionAdminRequest.getOverseerStatus().process(solr).getResponse().get("leader");
    }

    /** The nodes that lead a shard. */
    private String leaders() {
        return collection().getSlices().stream().map(shard -> shard.getLeader().getNodeName()).collect(Collectors.joining(" "));
    }

    /** Whether every node is live, every replica active and current, and every shard led. */
    private boolean whole() throws Exception {
        Set<String> live = cluster.getClusterState().getLiveNodes();
        DocCollection collection = collection();
        for (String shard : collection.getSlicesMap().keySet()) {
            if (!termsAgree(shard)) {
                return false;
            }
        }
        return live.size() == nodes
                && collection.getReplicas().stream().allMatch(replica -> replica.isActive(live))
                && collection.getSlices().stream().allMatch(shard -> shard.getLeader() != null);
    }

    /** A replica that misses an update while it recovers calls itself active, but gets no more until it has recovered again. Only its term shows that. */
    private boolean termsAgree(String shard) throws Exception {
        Map<?, ?> terms = (Map<?, ?>) Utils.fromJSON(cluster.getZkClient().getData("/collections/" + COLLECTION + "/terms/" + shard, null, null, true));
        return Set.copyOf(terms.values()).size() == 1;
    }

    private DocCollection collection() {
        return cluster.getCollectionLive(COLLECTION);
    }
}
