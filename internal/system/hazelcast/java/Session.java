import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.hazelcast.client.HazelcastClient;
import com.hazelcast.client.config.ClientConfig;
import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.cp.IAtomicLong;
import com.hazelcast.cp.IAtomicReference;
import com.hazelcast.cp.ISemaphore;
import com.hazelcast.cp.lock.FencedLock;
import com.hazelcast.cp.lock.exception.LockOwnershipLostException;
import com.hazelcast.internal.json.Json;
import com.hazelcast.internal.json.JsonObject;
import com.hazelcast.internal.json.JsonValue;
import com.hazelcast.map.IMap;
import java.util.HashMap;
import java.util.Map;

/** One client of one member. It keeps its identity whatever errors it meets, as the models need. */
final class Session {
    /** The set is spread over keys, so that each side of a split owns a part. */
    private static final int SET_KEYS = 8;

    private HazelcastInstance client;
    private String workload;
    private FencedLock lock;
    private ISemaphore semaphore;
    private final Map<Long, IAtomicLong> longs = new HashMap<>();
    private final Map<Long, IAtomicReference<Long>> references = new HashMap<>();

    JsonValue serve(JsonObject request) throws InterruptedException {
        long key = request.getLong("key", 0);
        long value = request.getLong("value", 0);
        // Few acquires wait. A waiter behind a cut would be given the lock, and keep it until the heal.
        long patience = request.getLong("id", 0) % 4 == 0 ? Math.min(request.getLong("timeout_ms", 0) / 2, 200) : 0;
        boolean byReference = "cp-cas-reference".equals(workload);
        switch (request.getString("op", "")) {
            case "open" -> open(request);
            case "close" -> client.shutdown();
            case "read" -> {
                // No 0 is ever written, so it is a long that was never set.
                Long found = byReference ? reference(key).get() : Long.valueOf(atomicLong(key).get());
                return found == null || found == 0 ? Json.NULL : Json.value(found);
            }
            case "write" -> {
                if (byReference) {
                    reference(key).set(value);
                } else {
                    atomicLong(key).set(value);
                }
            }
            case "cas" -> {
                long expected = request.get("expected").asLong();
                return Json.value(byReference ? reference(key).compareAndSet(expected, value) : atomicLong(key).compareAndSet(expected, value));
            }
            case "lock" -> {
                long token = lock.tryLockAndGetFence(patience, MILLISECONDS);
                return token == FencedLock.INVALID_FENCE ? Json.FALSE : Json.value(token);
            }
            case "unlock" -> {
                return Json.value(unlock());
            }
            case "acquire" -> {
                return Json.value(semaphore.tryAcquire(patience, MILLISECONDS));
            }
            case "release" -> {
                return Json.value(release());
            }
            case "generate" -> {
                return Json.value(generate());
            }
            case "add" -> add(value);
            case "elements" -> {
                return Json.array(elements());
            }
            case "enqueue" -> client.getQueue("queue").add(value);
            case "dequeue" -> {
                Long element = client.<Long>getQueue("queue").poll();
                return element == null ? Json.NULL : Json.value(element);
            }
            default -> throw new UnsupportedOperationException(request.toString());
        }
        return Json.NULL;
    }

    private void open(JsonObject request) {
        workload = request.get("workload").asString();
        if (client == null) {
            client = HazelcastClient.newHazelcastClient(config(request.get("node").asObject()));
        }
        JsonObject options = request.get("options") == null ? Json.object() : request.get("options").asObject();
        if (options.get("acquire_limit") != null) {
            lock = client.getCPSubsystem().getLock("lock-" + options.get("acquire_limit"));
        } else if (options.get("permits") != null) {
            semaphore = client.getCPSubsystem().getSemaphore("semaphore");
            semaphore.init(options.get("permits").asInt()); // only the first call counts
        }
    }

    private static ClientConfig config(JsonObject node) {
        ClientConfig config = new ClientConfig().setClusterName(System.getProperty("cluster"));
        config.getNetworkConfig().setSmartRouting(false).setRedoOperation(false)
            .addAddress(node.get("host").asString() + ":" + node.get("ports").asObject().get("5701"))
            .getAutoDetectionConfig().setEnabled(false);
        config.getMetricsConfig().setEnabled(false);
        config.getConnectionStrategyConfig().getConnectionRetryConfig().setInitialBackoffMillis(100).setMaxBackoffMillis(500);
        Map.of(
            // It gives up on a silent connection before it gives up on a request, as by default, and so sends that again.
            "invocation.timeout.seconds", "5", "heartbeat.interval", "500", "heartbeat.timeout", "2500",
            // It must come back to its own member, and not to another that it has heard of.
            "internal.skip.member.list.during.reconnection", "true"
        ).forEach((name, value) -> config.setProperty("hazelcast.client." + name, value));
        return config;
    }

    private IAtomicLong atomicLong(long key) {
        return longs.computeIfAbsent(key, k -> client.getCPSubsystem().getAtomicLong("long-" + k));
    }

    private IAtomicReference<Long> reference(long key) {
        return references.computeIfAbsent(key, k -> client.getCPSubsystem().getAtomicReference("reference-" + k));
    }

    private boolean unlock() {
        try {
            lock.unlock();
            return true;
        } catch (LockOwnershipLostException e) {
            throw e; // its session ended, and so freed the lock at some time
        } catch (IllegalMonitorStateException notTheOwner) {
            return false;
        }
    }

    private boolean release() {
        try {
            semaphore.release();
            return true;
        } catch (IllegalStateException e) {
            // A subclass says that a member is down, and a cause that the session ended.
            if (e.getClass() != IllegalStateException.class || e.getCause() != null) {
                throw e;
            }
            return false;
        }
    }

    private long generate() {
        if (workload.equals("id-gen-ids")) {
            return client.getFlakeIdGenerator("ids").newId();
        } else if (!workload.equals("atomic-ref-ids")) {
            return atomicLong(0).incrementAndGet();
        }
        while (true) {
            Long last = reference(0).get();
            long next = last == null ? 1 : last + 1;
            if (reference(0).compareAndSet(last, next)) {
                return next;
            }
        }
    }

    private void add(long element) {
        IMap<Long, long[]> map = client.getMap(workload);
        long key = element % SET_KEYS;
        for (boolean added = false; !added; ) {
            long[] old = map.get(key);
            long[] grown = Union.of(old, new long[] {element});
            added = old == null ? map.putIfAbsent(key, grown) == null : map.replace(key, old, grown);
        }
    }

    private long[] elements() {
        IMap<Long, long[]> map = client.getMap(workload);
        long[] all = {};
        for (long key = 0; key < SET_KEYS; key++) {
            all = Union.of(all, map.get(key));
        }
        return all;
    }
}
