import com.hazelcast.internal.json.Json;
import com.hazelcast.internal.json.JsonObject;
import com.hazelcast.internal.json.JsonValue;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Speaks Faultline's client protocol. Its arguments are the workloads that it serves. */
public final class Client {
    private static final PrintStream REPLIES = System.out;

    /** A lock belongs to a client and a thread, so each session keeps one of each. */
    private record Worker(ExecutorService thread, Session session) {}

    public static void main(String[] workloads) throws IOException {
        System.setOut(System.err);
        Map<Long, Worker> workers = new HashMap<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            JsonObject request = Json.parse(line).asObject();
            if (request.getString("op", "").equals("hello")) {
                answer(request, () -> Json.object().add("version", 1).add("workloads", Json.array(workloads)));
                continue;
            }
            Worker worker = workers.computeIfAbsent(request.get("session").asLong(),
                id -> new Worker(Executors.newSingleThreadExecutor(), new Session()));
            worker.thread.execute(() -> answer(request, () -> worker.session.serve(request)));
        }
        Runtime.getRuntime().halt(0);
    }

    private static void answer(JsonObject request, Callable<JsonValue> work) {
        JsonObject reply = Json.object().add("id", request.get("id"));
        try {
            reply.add("value", work.call());
        } catch (Exception e) { // none is known to leave the object unchanged
            reply.add("error", String.format("%.300s", e.getMessage())).add("type", e.getClass().getSimpleName());
        }
        REPLIES.println(reply);
    }
}
