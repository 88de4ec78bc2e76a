package couchbase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/couchbase/gocb/v2"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
)

// A client writes through gocb, which follows the cluster's map.
type client struct {
	cluster    *gocb.Cluster
	collection *gocb.Collection
	durability gocb.DurabilityLevel
	vBuckets   int
	// direct is set for a client that only reads. It asks its own node first, as a client with an old
	// map would, so it sees what a cut-off node serves while the others' writes go elsewhere.
	direct *directReader
}

// noRetries lets a refusal be seen. By default gocb repeats it until the timeout, whose outcome is unknown.
type noRetries struct{}

func (noRetries) RetryAfter(gocb.RetryRequest, gocb.RetryReason) gocb.RetryAction {
	return &gocb.NoRetryRetryAction{}
}

func timeout(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return max(time.Until(deadline), time.Millisecond)
}

func (a *admin) connect(ctx context.Context, c *faultline.Client) (*client, error) {
	var config struct{ VBucketServerMap struct{ VBucketMap []any } }
	if err := a.get(ctx, c.Node, "/pools/default/buckets/"+bucket, &config); err != nil {
		return nil, err
	}
	count := len(config.VBucketServerMap.VBucketMap)
	if count == 0 {
		return nil, errors.New("the bucket has no vBuckets yet")
	}
	var hosts []string
	for _, n := range c.Nodes {
		hosts = append(hosts, net.JoinHostPort(n.Host, strconv.Itoa(a.port)))
	}
	conn, err := gocb.Connect("couchbase://"+strings.Join(hosts, ","), gocb.ClusterOptions{
		Authenticator:        gocb.PasswordAuthenticator{Username: a.user, Password: a.password},
		AppTelemetryConfig:   gocb.AppTelemetryConfig{Disabled: true},
		CircuitBreakerConfig: gocb.CircuitBreakerConfig{Disabled: true}, // its refusals would be of unknown outcome
		Tracer:               &gocb.NoopTracer{}, Meter: &gocb.NoopMeter{},
	})
	if err != nil {
		return nil, err
	}
	b := conn.Bucket(bucket)
	// Degraded will do: another node may be down.
	err = b.WaitUntilReady(timeout(ctx), &gocb.WaitUntilReadyOptions{
		Context: ctx, DesiredState: gocb.ClusterStateDegraded, ServiceTypes: []gocb.ServiceType{gocb.ServiceTypeKeyValue},
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close(nil))
	}
	cl := &client{cluster: conn, collection: b.DefaultCollection(), durability: durabilities[a.durability], vBuckets: count}
	if c.Rank%2 == 1 {
		cl.direct = &directReader{addr: net.JoinHostPort(c.Node.Host, strconv.Itoa(a.port)), user: a.user, password: a.password}
	}
	return cl, nil
}

func (c *client) Close() error {
	c.direct.close()
	return c.cluster.Close(nil)
}

func vBucketOf(id string, vBuckets int) int {
	return int(crc32.ChecksumIEEE([]byte(id))>>16&0x7fff) % vBuckets
}

// documentID puts each of the workload's 8 keys in another eighth of the vBuckets. Nodes own runs of
// those, so a fault on any node has keys to act on.
func documentID(key int64, vBuckets int) string {
	for i := 0; ; i++ {
		if id := fmt.Sprintf("key%d-%d", key, i); int64(vBucketOf(id, vBuckets)*8/vBuckets) == key%8 {
			return id
		}
	}
}

// decode leaves anything but an integer as text, for the checker to report.
func decode(document []byte) history.Value {
	if n, err := strconv.ParseInt(string(document), 10, 64); err == nil {
		return history.Int(n)
	}
	return history.String(string(document))
}

func (c *client) Read(ctx context.Context, key int64) (history.Value, error) {
	id := documentID(key, c.vBuckets)
	if c.direct != nil {
		if value, err := c.direct.get(ctx, id, vBucketOf(id, c.vBuckets)); !errors.Is(err, errNotHere) {
			return value, err
		}
	}
	result, err := c.collection.Get(id, &gocb.GetOptions{Timeout: timeout(ctx), Context: ctx, RetryStrategy: noRetries{}})
	if errors.Is(err, gocb.ErrDocumentNotFound) {
		return history.Value{}, nil
	} else if err != nil {
		return history.Value{}, classify(err)
	}
	var document json.RawMessage
	err = result.Content(&document)
	return decode(document), err
}

func (c *client) Write(ctx context.Context, key, value int64) error {
	_, err := c.collection.Upsert(documentID(key, c.vBuckets), value,
		&gocb.UpsertOptions{DurabilityLevel: c.durability, Timeout: timeout(ctx), Context: ctx, RetryStrategy: noRetries{}})
	return classify(err)
}

// errorClasses are tried in order. A definite one is the server's refusal, or a request that was not sent.
var errorClasses = []struct {
	err      error
	name     string
	definite bool
}{
	{gocb.ErrDurabilityAmbiguous, "durability-ambiguous", false},
	{gocb.ErrAmbiguousTimeout, "ambiguous-timeout", false},
	{gocb.ErrRequestCanceled, "cancelled", false},
	{gocb.ErrUnambiguousTimeout, "unambiguous-timeout", true},
	{gocb.ErrDurabilityImpossible, "durability-impossible", true},
	{gocb.ErrDurableWriteInProgress, "durable-write-in-progress", true},
	{gocb.ErrDurableWriteReCommitInProgress, "durable-write-recommit-in-progress", true},
	{gocb.ErrDurabilityLevelNotAvailable, "durability-level-not-available", true},
	{gocb.ErrTemporaryFailure, "temporary-failure", true},
	{gocb.ErrDocumentLocked, "document-locked", true},
	{gocb.ErrCasMismatch, "cas-mismatch", true},
}

func classify(err error) error {
	for _, class := range errorClasses {
		if errors.Is(err, class.err) {
			return &faultline.Error{Err: err, Type: class.name, Definite: class.definite}
		}
	}
	return err
}
