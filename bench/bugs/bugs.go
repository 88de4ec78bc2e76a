package main

import "regexp"

// A bug is a real one, with a version that has it and one that does not. Nothing here reaches the hunt but the build.
type bug struct {
	name         string
	buggy, fixed build
	// symptom reports whether a run shows this bug, and not one of the others that an old version has.
	symptom func(*run) bool
}

var (
	condaEtcd, condaPostgres, condaRedis = fromCondaForge("etcd"), fromCondaForge("postgresql"), fromCondaForge("redis-server")

	debianEtcd = build{"etcd", "3.4.23", etcdFromDebian}
)

// wrongRevisions are what a member shows that has lost count of its revisions.
var wrongRevisions = []string{"revision-went-back", "shared-revision", "wrong-revision", "divergence"}

// bugs are named for their makers' reports, to which docs/hunting.md links.
var bugs = []bug{
	{"redis-13793", build{"redis", "7.4.0", condaRedis}, build{"redis", "8.6.0", condaRedis}, func(r *run) bool {
		return r.shows("lost") && r.had("power-loss")
	}},
	{"etcd-14370", build{"etcd", "3.4.9", condaEtcd}, debianEtcd, func(r *run) bool {
		// The bug etcd-18667 applies too much, so it cannot move a lone member's revision back. The bug etcd-17780
		// can, but only from the revision of a compaction.
		from := r.revisionWentBackFrom()
		lostRevision := from != "" && !r.resumedCompactionAt(from)
		hasNoOtherCause := !r.shows("missed-event", "false-progress", "torn-revision") && !r.hadRefusedWrite() && !r.resumedCompaction()
		return (lostRevision || r.isInvalid() && hasNoOtherCause) && len(r.Nodes) == 1 && r.had("power-loss", "kill", "disk-full", "disk-error")
	}},
	{"postgres-12.3", build{"postgres", "12.3", condaPostgres}, build{"postgres", "13.2", condaPostgres}, func(r *run) bool {
		return r.shows("G2-item", "G2") && r.Settings["isolation"] == "serializable"
	}},
	{"etcd-18667", debianEtcd, build{system: "etcd"}, func(r *run) bool { return r.shows("failed-write") }},
	{"zookeeper-4925", build{"zookeeper", "3.9.3", zooKeeperFromMaven}, build{"zookeeper", "3.9.4", zooKeeperFromMaven}, func(r *run) bool {
		// A leader that sends its log from disk can show ZOOKEEPER-2846 in the same way.
		return r.isInvalid() && len(r.Nodes) >= 5 && r.logged("digest", "mismatch") && !r.logged("use txnlog and committedlog")
	}},
	{"nats-6888", build{"nats", "2.10.22", natsFromSource}, build{"nats", "2.10.23", natsFromSource}, func(r *run) bool {
		return r.isInvalid() && r.lostItsStream() && r.had("kill") && !r.had("corrupt", "disk-error", "disk-full", "power-loss", "membership")
	}},
	{"etcd-14685", build{"etcd", "3.5.5", etcdFromSource}, build{"etcd", "3.5.7", etcdFromSource}, func(r *run) bool {
		return r.shows(wrongRevisions...) && r.hadShape("defragment") && r.had("power-loss", "kill") && !r.hadRefusedWrite()
	}},
	{"etcd-18089", build{"etcd", "3.5.15", etcdFromSource}, build{"etcd", "3.5.16", etcdFromSource}, func(r *run) bool {
		return r.missedCompactedDelete()
	}},
	{"etcd-17780", build{"etcd", "3.5.12", etcdFromSource}, build{"etcd", "3.5.15", etcdFromSource}, func(r *run) bool {
		return r.shows(wrongRevisions...) && r.resumedCompaction() && !r.hadRefusedWrite()
	}},
	{"nats-7556", build{"nats", "2.12.1", natsFromSource}, build{"nats", "2.14.0", natsFromSource}, func(r *run) bool {
		return r.corrupted("_meta_/snapshots/") && r.logged("detected orphaned stream")
	}},
}

// hadRefusedWrite reports whether etcd refused a transaction that writes, for a read's revision. The bug etcd-18667 may
// then have applied a part of it, which looks like most other bugs.
func (r *run) hadRefusedWrite() bool {
	return r.hasLine("history.jsonl", `"type":"fail"`, `"f":"update"`, "required revision")
}

var missedDelete = regexp.MustCompile(`the event to delete key \d+ at revision (\d+)`)

// missedCompactedDelete reports whether a watch missed a delete at the very revision of a compaction.
func (r *run) missedCompactedDelete() bool {
	if !r.shows("missed-event", "torn-revision") {
		return false
	}
	// The history lacks the compactions that maintenance and the servers themselves make.
	revision := missedDelete.FindStringSubmatch(r.Anomalies[0].Summary)
	return revision != nil && r.logged(`"compact-revision":`+revision[1]+",")
}

func (r *run) resumedCompaction() bool { return r.logged("resume scheduled compaction") }

// resumedCompactionAt knows the line as etcd 3.4 logs it.
func (r *run) resumedCompactionAt(revision string) bool {
	return r.logged("resume scheduled compaction at " + revision + "\n")
}

var wentBack = regexp.MustCompile(`had shown revision (\d+)`)

// revisionWentBackFrom returns "" if it never did.
func (r *run) revisionWentBackFrom() string {
	for _, a := range r.Anomalies {
		if match := wentBack.FindStringSubmatch(a.Summary); match != nil && a.Type == "revision-went-back" {
			return match[1]
		}
	}
	return ""
}

// lostItsStream reports whether NATS denied its stream for longer than a server takes to recover.
func (r *run) lostItsStream() bool {
	return r.Errors["nats: stream not found"]+r.Errors["there is no such log"] >= 10
}
