package check_test

import (
	"math/rand/v2"
	"testing"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
)

func TestQueue(t *testing.T) {
	testScripts(t, check.Queue(check.QueueOptions{}), []scriptCase{
		{"ok enqueue 1; ok enqueue [2]; info enqueue 3; info enqueue 4; ok dequeue [2]; ok dequeue nil; ok drain [3 1]", "valid", ""},
		{"ok enqueue 1; ok enqueue 2; fail dequeue 2; ok drain [1]", "invalid lost*1 [2] #2 #6 |", ""},
		{"ok enqueue 1; info dequeue nil; ok drain nil", "valid", "excuse the 1 element"},
		{"ok enqueue 1; ok enqueue 2; info dequeue nil; ok drain []", "invalid lost*1 [1 2] #0 #2 #4 #6 |", "excuse only 1"},
		{"ok enqueue 1; ok enqueue 1; ok drain [1]", "invalid lost*1 [1]", ""},
		{"ok enqueue 1; info enqueue 1; ok drain [1 1]", "valid", ""},
		{"ok enqueue 1; ok drain []; ok dequeue 1", "valid", ""},
		{"ok enqueue 1; 0 invoke drain nil; ok enqueue 2; 0 ok drain [1]", "valid", "Not verified: 1 element"},
		{"0 invoke dequeue nil; ok enqueue 1; 0 ok dequeue 1", "valid", ""},

		{"ok enqueue 1; ok enqueue 2; ok dequeue 1", "unknown", "no drain succeeded"},
		{"ok enqueue 1; ok enqueue 2; ok dequeue 1; fail drain []", "unknown", "no drain succeeded"},
		{"ok enqueue 1; ok enqueue 2; info drain nil; ok drain []", "unknown", "drain of unknown outcome"},
		{"ok enqueue 1", "unknown", "nothing was tested"},
		{"info enqueue 1; ok drain []", "unknown", "nothing was tested"},

		{"ok enqueue 1; ok dequeue 2; ok dequeue 2", "invalid invented*1 [2] #2 |", "no enqueue of it"},
		{"fail enqueue 1; ok drain [1]", "invalid invented*1 [1] #0 #2 |", "failed"},
		{"ok dequeue 1; ok enqueue 1", "invalid invented*1 [1] #0 #2 |", "had ended before #2"},
		{"ok enqueue 1; ok dequeue 1; ok drain [1]", "invalid duplicated*1 [1] #0 #2 #4 |", "delivered 2 times"},
		{"ok enqueue 1; ok drain [1 1]; ok enqueue 1", "invalid duplicated*1 [1] #0 #2 |", ""},
		{"ok enqueue nil", "refused line 1", "no element"},
		{"ok enqueue 1; ok drain 1", "refused line 4", "list or a set"},
	})
	testScripts(t, check.Queue(check.QueueOptions{AllowDuplicates: true}), []scriptCase{
		{"ok enqueue 1; ok drain [1 1 1]", "valid", "duplicated 1 element"},
		{"ok enqueue 1; ok enqueue 2; ok drain [1 1]", "invalid lost*1 [2]", ""},
	})
	testScripts(t, unfinished(check.Queue(check.QueueOptions{})), []scriptCase{
		{"ok enqueue 1; ok drain []", "unknown", "stopped early"},
	})
}

func TestQueueOnSystems(t *testing.T) {
	testSystem(t, check.Queue(check.QueueOptions{}), func(t *testing.T, rng *rand.Rand, bug string) (*history.History, int) {
		var calls []call
		for i := range int64(40) {
			// A sound queue is given the same elements many times.
			if calls = append(calls, call{"enqueue", history.Int(i % int64(5+35*btoi(bug != "")))}); i%3 == 0 {
				calls = append(calls, call{f: "dequeue"})
			}
		}
		var queue []history.Value
		acknowledged := map[history.Value]bool{}
		struck, taken := 0, 0
		h := drive(t, rng, append(calls, call{f: "drain"}), func(c call, ok bool) (got history.Value) {
			switch {
			case c.f == "enqueue":
				queue, acknowledged[c.value] = append(queue, c.value), ok
			case c.f == "dequeue" && len(queue) > 0:
				got, queue = queue[0], queue[1:]
				taken += btoi(!ok && acknowledged[got])
			case c.f == "drain":
				for _, element := range queue {
					if bug == "" || !acknowledged[element] || rng.IntN(6) > 0 {
						got = got.Append(element)
						continue
					}
					switch struck++; bug {
					case "invented":
						got = got.Append(element).Append(history.List(element))
					case "duplicated":
						got = got.Append(element).Append(element)
					}
				}
			}
			return got
		})
		if bug == "lost" {
			// A dequeue that timed out and took nothing acknowledged hides one real loss.
			struck += taken
			for _, op := range h.Ops {
				struck -= btoi(op.F == "dequeue" && op.Outcome == history.Info)
			}
		}
		return h, max(struck, 0)
	}, "lost", "invented", "duplicated")
}
