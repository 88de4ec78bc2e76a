import com.hazelcast.nio.ObjectDataInput;
import com.hazelcast.nio.ObjectDataOutput;
import com.hazelcast.spi.merge.MergingValue;
import com.hazelcast.spi.merge.SplitBrainMergePolicy;
import java.util.Arrays;
import java.util.stream.LongStream;

/** Merges the two sides of a split by keeping every element that either has. */
public final class Union implements SplitBrainMergePolicy<long[], MergingValue<long[]>, long[]> {
    @Override
    public long[] merge(MergingValue<long[]> joining, MergingValue<long[]> existing) {
        return of(joining.getValue(), existing == null ? null : existing.getValue());
    }

    /** Either can be null. */
    static long[] of(long[] a, long[] b) {
        return LongStream.concat(stream(a), stream(b)).distinct().sorted().toArray();
    }

    private static LongStream stream(long[] elements) {
        return elements == null ? LongStream.empty() : Arrays.stream(elements);
    }

    @Override
    public void writeData(ObjectDataOutput out) {}

    @Override
    public void readData(ObjectDataInput in) {}
}
