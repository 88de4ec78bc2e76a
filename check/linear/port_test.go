package linear_test

import (
	"errors"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/check/linear"
	"github.com/faultline/faultline/history"
)

// This follows the manual's recipe for porting a Porcupine model and its events.
func TestPortFromPorcupine(t *testing.T) {
	type input struct{ Add int }
	type output struct {
		Sum     int
		Unknown bool
	}
	old := porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, in, out any) (bool, any) {
			sum := state.(int) + in.(input).Add
			return out.(output).Unknown || out.(output).Sum == sum, sum
		},
	}
	type call struct {
		in  input
		out output
	}
	model := linear.Model[any, call]{
		Init: old.Init(),
		Parse: func(op *history.Op) (c call, err error) {
			c.out.Unknown = op.Outcome == history.Info
			return c, errors.Join(op.Input.Decode(&c.in), op.Output.Decode(&c.out))
		},
		Step: func(state any, c call) (any, bool) {
			ok, next := old.Step(state, c.in, c.out)
			return next, ok
		},
		Equal: old.Equal,
		Hash:  old.Hash,
	}

	for sum, want := range map[int]check.Verdict{3: check.Valid, 1: check.Invalid} {
		oldEvents := []porcupine.Event{
			{Id: 0, Kind: porcupine.CallEvent, Value: input{1}},
			{Id: 1, Kind: porcupine.CallEvent, Value: input{2}},
			{Id: 0, Kind: porcupine.ReturnEvent, Value: output{Sum: sum}},
			{Id: 1, Kind: porcupine.ReturnEvent, Value: output{Sum: 2}},
		}
		var events []history.Event
		for _, e := range oldEvents {
			value, err := history.ValueOf(e.Value)
			if err != nil {
				t.Fatal(err)
			}
			event := history.Event{Type: history.Invoke, Process: e.Id, Value: value}
			if e.Kind == porcupine.ReturnEvent {
				event.Type = history.OK
			}
			events = append(events, event)
		}
		h, err := history.New(events)
		if err != nil {
			t.Fatal(err)
		}
		got, err := linear.New(model, linear.Options{}).Check(t.Context(), h)
		if err != nil || got.Verdict != want || porcupine.CheckEvents(old, oldEvents) != (want == check.Valid) {
			t.Errorf("with a sum of %d: got %+v, %v; want %s", sum, got, err, want)
		}
	}
}
