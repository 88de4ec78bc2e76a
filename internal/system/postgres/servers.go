package postgres

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/internal/system/sqlsystem"
)

const port = 5432

// servers starts a primary on the first node, and a replica on each of the others.
type servers struct {
	bin                string
	settings           []sqlsystem.Setting
	sync, replicaReads bool

	// before13 is set for PostgreSQL 12, once the first node has been asked.
	before13 bool
	primary  atomic.Pointer[cluster.Node]
}

func (s *servers) process(program string, args ...string) cluster.Process {
	return cluster.Process{
		Name: program, Args: append([]string{filepath.Join(s.bin, program)}, args...),
		Env: []string{"PGPASSWORD=" + sqlsystem.Password}, NotRoot: true,
	}
}

func (s *servers) start(ctx context.Context, c *cluster.Cluster) error {
	primary := c.Nodes[0]
	s.primary.Store(primary)
	err := errors.Join(
		primary.WriteFile(ctx, "password", []byte(sqlsystem.Password)),
		primary.Run(ctx, s.process("initdb", "-D", "db", "-U", "postgres", "--pwfile=password", "--no-sync", "--locale=C", "-E", "UTF8", "-A", "scram-sha-256")))
	if err != nil {
		return err
	}
	// -C fails for a setting that the server lacks, and this one came in 13.
	probe := s.process("postgres", "-D", "db", "-C", "wal_keep_size")
	probe.Name = "version-probe"
	s.before13 = primary.Run(ctx, probe) != nil
	const access = "host all all all scram-sha-256\nhost replication all all scram-sha-256\n"
	if err := primary.WriteFile(ctx, "db/pg_hba.conf", []byte(access)); err != nil {
		return err
	}
	if err := s.serve(ctx, primary); err != nil {
		return err
	}
	if err := primary.Await(ctx, s.ready); err != nil {
		return err
	}
	var replicas errgroup.Group
	for _, n := range c.Nodes[1:] {
		replicas.Go(func() error { return s.startReplica(ctx, n, false) })
	}
	return replicas.Wait()
}

// startReplica copies the primary. The copy must be synced if a power loss could take it back.
func (s *servers) startReplica(ctx context.Context, n *cluster.Node, sync bool) error {
	primary := s.primary.Load()
	if err := primary.Await(ctx, s.ready); err != nil {
		return err
	}
	backup := s.process("pg_basebackup", "-D", "db", "-R", "-X", "stream", "-c", "fast",
		"-h", primary.Host, "-p", strconv.Itoa(primary.Port(port)), "-U", "postgres")
	if !sync {
		backup.Args = append(backup.Args, "--no-sync")
	}
	if err := n.Run(ctx, backup); err != nil {
		return err
	}
	return s.serve(ctx, n)
}

func (s *servers) serve(ctx context.Context, n *cluster.Node) error {
	keepWAL := "wal_keep_size=1GB"
	if s.before13 {
		keepWAL = "wal_keep_segments=64"
	}
	settings := []string{
		"listen_addresses=" + n.Host, fmt.Sprint("port=", n.Port(port)), "unix_socket_directories=",
		"max_connections=500",
		// This keeps a killed server from leaving files outside its folder.
		"dynamic_shared_memory_type=mmap",
		// These only shorten waits, and keep a replica that was cut off able to catch up.
		"deadlock_timeout=50ms", "wal_retrieve_retry_interval=100ms", keepWAL, "hot_standby_feedback=on",
		fmt.Sprint("max_wal_senders=", 2*cluster.MaxNodes), fmt.Sprint("max_replication_slots=", cluster.MaxNodes),
	}
	if s.sync {
		settings = append(settings, "synchronous_standby_names=ANY 1 (*)")
	}
	for _, setting := range s.settings {
		settings = append(settings, setting.Name+"="+setting.Value)
	}
	args := []string{"-D", "db"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	server := s.process("postgres", args...)
	server.Args = append([]string{"sh", "-c", clearEmptyLock, "sh"}, server.Args...)
	return n.Start(ctx, server)
}

// clearEmptyLock does an operator's job before each start. A server that is killed as it makes its lock file leaves
// that empty, and the next refuses to start on purpose, since it cannot tell whether another is starting.
const clearEmptyLock = `[ -s db/postmaster.pid ] || rm -f db/postmaster.pid; exec "$@"`

// ready succeeds once the primary answers and, if n is a replica, n has replayed all that the primary
// has flushed by now.
func (s *servers) ready(ctx context.Context, n *cluster.Node) error {
	primary := s.primary.Load()
	flushed, err := ask(ctx, primary, "SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint")
	if err != nil || n == primary {
		return err
	}
	position, err := strconv.ParseInt(flushed, 10, 64)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		caughtUp, err := ask(ctx, n, fmt.Sprintf("SELECT pg_last_wal_replay_lsn() - '0/0' >= %d", position))
		if err != nil || caughtUp == "true" {
			return err
		}
	}
	return errors.New("the replica is behind the primary")
}

func (s *servers) leader(context.Context, *cluster.Cluster) (*cluster.Node, error) {
	return s.primary.Load(), nil
}

func (s *servers) route(_ *cluster.Cluster, placed *cluster.Node) (*cluster.Node, bool) {
	if s.replicaReads {
		return placed, placed != s.primary.Load()
	}
	return s.primary.Load(), false
}
