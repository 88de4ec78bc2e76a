//go:build !linux

package agent

import "errors"

func setFilter([]Drop) error { return errors.ErrUnsupported }
