package history

import "github.com/faultline/faultline/internal/packed"

// Append returns a list of v's [Value.Items] and then item. It is as fast as copying bytes.
func (v Value) Append(item Value) Value {
	b := packed.Open(make([]byte, 0, 512), packed.List)
	b = append(append(b, v.items()...), item.bytes()...)
	return Value{string(packed.Close(b, 0))}
}
