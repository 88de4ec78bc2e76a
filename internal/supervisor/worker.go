package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/faultline/faultline/internal/lab"
)

// serve is the worker's whole life. It does not return.
func serve(text string, work func(context.Context) int) {
	var o orders
	if err := errors.Join(json.Unmarshal([]byte(text), &o), os.Unsetenv(ordersVar)); err != nil {
		fmt.Fprintf(os.Stderr, "faultline: %s is for faultline's own use: %v\n", ordersVar, err)
		os.Exit(Failed)
	}
	syscall.CloseOnExec(o.Socket)
	socket := os.NewFile(uintptr(o.Socket), "supervisor")
	exit := func(r report) {
		_ = json.NewEncoder(socket).Encode(r)
		os.Exit(r.Code)
	}
	// A terminal signals both processes. Only the supervisor counts the signals.
	notifyInterrupts(make(chan os.Signal, 1))

	if o.Lab {
		if err := lab.Enter(); err != nil {
			exit(report{NoLab: err.Error()})
		}
	} else if o.NoLab != "" {
		lab.Refuse(o.NoLab)
	}
	if o.Scratch != "" {
		_ = os.Setenv("TMPDIR", o.Scratch)
	}

	ctx, interrupt := context.WithCancelCause(context.Background())
	go func() {
		for {
			if _, err := socket.Read(make([]byte, 1)); err != nil {
				abandon(o)
			}
			interrupt(errors.New("interrupted"))
		}
	}()
	exit(report{Code: work(ctx)})
}

// abandon cleans up after a supervisor that was killed.
func abandon(o orders) {
	if o.Lab && os.Getpid() == 1 { // as pid 1, this reaches the lab's processes and no others
		_ = syscall.Kill(-1, syscall.SIGKILL)
	}
	if o.Scratch != "" {
		_ = os.RemoveAll(o.Scratch)
	}
	os.Exit(Failed)
}
