package fault_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/fault"
)

const pings = 400

// ping has a witness answer with the round trips to another, of those datagrams that came back.
func ping(w http.ResponseWriter, r *http.Request) {
	conn, err := net.Dial("udp", r.FormValue("to"))
	if err != nil {
		return
	}
	defer conn.Close()
	start := time.Now()
	go func() {
		for range pings {
			fmt.Fprintf(conn, "@%d", time.Since(start))
			time.Sleep(time.Millisecond)
		}
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	}()
	var trips []time.Duration
	for buf := make([]byte, 100); len(trips) < pings; {
		var sent time.Duration
		n, err := conn.Read(buf)
		if err != nil {
			break
		}
		_, _ = fmt.Sscanf(string(buf[:n]), "@%d", &sent)
		trips = append(trips, time.Since(start)-sent)
	}
	slices.Sort(trips)
	_ = json.NewEncoder(w).Encode(trips)
}

func roundTrips(t *testing.T, from, to *cluster.Node) (trips []time.Duration) {
	t.Helper()
	must(t, json.Unmarshal([]byte(ask(from, "/ping?to="+to.Addr(udpPort), long)), &trips))
	return trips
}

func injectPlanned(t *testing.T, c *cluster.Cluster, f faultline.Fault) (repair func()) {
	t.Helper()
	steps, err := f.Plan(nil, cluster.Names(len(c.Nodes)))
	must(t, err)
	must(t, f.Prepare(t.Context(), c))
	_, err = f.Inject(t.Context(), c, steps[0])
	must(t, err)
	return func() { must(t, f.Repair(t.Context(), c, steps[0])) }
}

// A busy machine can only lengthen a trip, so the tests look at the quickest.
func TestDelay(t *testing.T) {
	needLab(t)
	t.Parallel()
	const ms = time.Millisecond
	c := start(t, 3)
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	repair := injectPlanned(t, c, fault.Delay(fault.DelayOptions{Delay: 100 * ms, Jitter: 20 * ms, Between: []string{"n1", "n2"}}))
	if trips := roundTrips(t, n1, n2); len(trips) < pings*9/10 || trips[0] < 160*ms || trips[0] > 195*ms || trips[len(trips)-1] < 215*ms {
		t.Errorf("want 200 ms, give or take 40; got %v", trips)
	}
	if trips := roundTrips(t, n1, n3); trips[0] > 20*ms {
		t.Errorf("another link takes %v", trips[0])
	}
	inject(t, c, fault.Partition(fault.PartitionOptions{}), fault.One, "n1")() // it is confirmed through the delay
	repair()
	if trips := roundTrips(t, n2, n1); trips[0] > 20*ms {
		t.Errorf("after the repair, the link takes %v", trips[0])
	}
}

func TestLoss(t *testing.T) {
	needLab(t)
	t.Parallel()
	c := start(t, 3)
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	repair := injectPlanned(t, c, fault.Loss(fault.LossOptions{Percent: 30, Between: []string{"n1", "n2"}}))
	// 70% of 70% is 196, with a deviation of 10.
	if back := len(roundTrips(t, n1, n2)); back < 140 || back > 252 {
		t.Errorf("%d of %d came back", back, pings)
	}
	if back := len(roundTrips(t, n1, n3)); back < pings*9/10 {
		t.Errorf("over another link, %d came back", back)
	}
	repair()
	if back := len(roundTrips(t, n2, n1)); back < pings*9/10 {
		t.Errorf("after the repair, %d came back", back)
	}
}

func TestImpairmentsThatCannotBePlanned(t *testing.T) {
	needLab(t)
	for i, f := range []faultline.Fault{
		fault.Delay(fault.DelayOptions{Delay: time.Minute}),
		fault.Delay(fault.DelayOptions{Jitter: time.Second}),
		fault.Loss(fault.LossOptions{Percent: 101}),
		fault.Loss(fault.LossOptions{Between: []string{"n1", "n9"}}),
	} {
		if _, err := f.Plan(nil, cluster.Names(3)); err == nil {
			t.Errorf("number %d was planned", i)
		}
	}
}
