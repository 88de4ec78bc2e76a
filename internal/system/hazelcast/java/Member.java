import com.hazelcast.config.Config;
import com.hazelcast.config.MergePolicyConfig;
import com.hazelcast.config.NetworkConfig;
import com.hazelcast.config.SplitBrainProtectionConfig;
import com.hazelcast.config.cp.CPSubsystemConfig;
import com.hazelcast.config.cp.FencedLockConfig;
import com.hazelcast.config.cp.SemaphoreConfig;
import com.hazelcast.core.Hazelcast;
import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.core.LifecycleEvent.LifecycleState;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.Logger;

/** One member. It tells whoever connects to its status port whether it is ready. */
public final class Member {
    private static final String HOST = System.getProperty("host");
    private static final List<String> MEMBERS = List.of(System.getProperty("members").split(","));
    private static final boolean CP = Boolean.getBoolean("cp");
    /** They log each acquire and release as Raft applies it, against which a witness can be read. */
    private static final List<Logger> HOLDS = List.of(
        Logger.getLogger("com.hazelcast.cp.internal.datastructures.semaphore.SemaphoreService"),
        Logger.getLogger("com.hazelcast.cp.internal.datastructures.lock.LockService"));

    private static volatile boolean merging;
    private static volatile boolean warm = !CP;

    public static void main(String[] args) throws IOException, InterruptedException {
        // Clients release what they do not hold on purpose, and each time would log a stack trace.
        Handler log = Logger.getLogger("").getHandlers()[0];
        log.setFilter(line -> !(line.getThrown() instanceof IllegalMonitorStateException)
            && !String.valueOf(line.getMessage()).contains("Could not release"));
        log.setLevel(Level.FINE);
        HOLDS.forEach(logger -> logger.setLevel(Level.FINE));
        HazelcastInstance member = Hazelcast.newHazelcastInstance(config());
        member.getLifecycleService().addLifecycleListener(event -> merging = event.getState() == LifecycleState.MERGING);
        if (CP) {
            // The first use of a CP group elects its leader, which should not eat into the run.
            member.getCPSubsystem().getCPSubsystemManagementService().awaitUntilDiscoveryCompleted(1, TimeUnit.DAYS);
            new Thread(() -> warmUp(member)).start();
        }
        try (ServerSocket status = new ServerSocket(Integer.getInteger("statusPort"), 16, InetAddress.getByName(HOST))) {
            while (true) {
                try (Socket asker = status.accept()) {
                    asker.getOutputStream().write(status(member).getBytes(StandardCharsets.UTF_8));
                } catch (IOException gone) {
                    // It gave up waiting, and will ask again.
                }
            }
        }
    }

    private static void warmUp(HazelcastInstance member) {
        while (!warm) {
            try {
                member.getCPSubsystem().getAtomicLong("warm-up").get();
                warm = true;
            } catch (RuntimeException e) {
                System.err.println("warming up: " + e);
            }
        }
    }

    private static String status(HazelcastInstance member) {
        try {
            int size = member.getCluster().getMembers().size();
            if (size != MEMBERS.size()) {
                return "it sees " + size + " of " + MEMBERS.size() + " members";
            } else if (!warm) {
                return "its CP group has no leader";
            }
            member.getPartitionService().getPartition(0).getOwner(); // assigns the partitions
            if (!CP && !member.getPartitionService().isLocalMemberSafe()) {
                return "its partitions are moving";
            }
            return merging ? "it is merging its data into the cluster's" : "ready";
        } catch (RuntimeException e) {
            return e.toString();
        }
    }

    private static Config config() {
        Config config = new Config().setClusterName(System.getProperty("cluster"));
        Map.of(
            "phone.home.enabled", "false", "socket.bind.any", "false", "local.localAddress", HOST,
            // These fit a split, and the merge after it, into a short fault.
            "heartbeat.interval.seconds", "1", "max.no.heartbeat.seconds", "5", "operation.call.timeout.millis", "5000",
            "wait.seconds.before.join", "0", "merge.first.run.delay.seconds", "1", "merge.next.run.delay.seconds", "1",
            "partition.migration.timeout", "5"
        ).forEach((name, value) -> config.setProperty("hazelcast." + name, value));
        config.setProperty("hazelcast.partition.count", "31");
        // Otherwise an operation whose member has left is sent again, and a poll can take two elements.
        config.setProperty("hazelcast.operation.fail.on.indeterminate.state", "true");
        config.getMetricsConfig().setEnabled(false);

        NetworkConfig network = config.getNetworkConfig().setPort(Integer.getInteger("port")).setPortAutoIncrement(false);
        network.getJoin().getAutoDetectionConfig().setEnabled(false);
        network.getJoin().getMulticastConfig().setEnabled(false);
        network.getJoin().getTcpIpConfig().setEnabled(true).setMembers(MEMBERS).setConnectionTimeoutSeconds(1);

        config.addSplitBrainProtectionConfig(new SplitBrainProtectionConfig("majority", true, Math.max(MEMBERS.size() / 2 + 1, 2)));
        String protection = MEMBERS.size() > 1 ? "majority" : null;
        config.getMapConfig("map").setSplitBrainProtectionName(protection);
        config.getQueueConfig("queue").setBackupCount(2).setSplitBrainProtectionName(protection);
        config.getMapConfig("crdt-map").setMergePolicyConfig(new MergePolicyConfig().setPolicy(Union.class.getName()));
        configure(config.getCPSubsystemConfig());
        return config;
    }

    private static void configure(CPSubsystemConfig cp) {
        // The models have no expiry, so a session must outlast the run.
        int day = 24 * 60 * 60;
        cp.setSessionTimeToLiveSeconds(day).setMissingCPMemberAutoRemovalSeconds(day);
        // Otherwise an operation can be applied twice.
        cp.setFailOnIndeterminateOperationState(true);
        cp.addLockConfig(new FencedLockConfig("lock-1", 1)).addLockConfig(new FencedLockConfig("lock-2", 2));
        cp.addSemaphoreConfig(new SemaphoreConfig("semaphore").setJDKCompatible(false));
        if (CP) {
            int odd = (MEMBERS.size() - 1) | 1; // the largest that fits
            cp.setCPMemberCount(MEMBERS.size()).setGroupSize(Math.min(odd, 7));
            cp.getRaftAlgorithmConfig().setLeaderElectionTimeoutInMillis(500).setLeaderHeartbeatPeriodInMillis(500)
                .setCommitIndexAdvanceCountToSnapshot(250);
        }
    }
}
