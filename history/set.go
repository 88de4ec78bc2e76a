package history

import "github.com/faultline/faultline/internal/packed"

// IsSet reports whether v is a set. Its items come sorted, and not in the order that they were written.
func (v Value) IsSet() bool { return v.tag() == packed.Set }
