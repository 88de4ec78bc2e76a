package parser

import (
	"bytes"
	"strings"

	"github.com/faultline/faultline/internal/packed"
)

var (
	isEDNSpace  = byteSet(" ,\t\r\n\f", false)
	mayBeFiller = byteSet(" ,\t\r\n\f;#", false)
)

// ednPeek skips white space, comments and discarded forms, and returns the next byte.
func (s *scanner) ednPeek() byte {
	for s.pos < len(s.src) {
		c := s.src[s.pos]
		switch {
		case !mayBeFiller[c]:
			return c
		case isEDNSpace[c]:
			s.pos++
		case !s.ednFiller():
			return c
		}
	}
	panic(errEnded)
}

// ednFiller consumes a comment or a discarded form, if one comes next.
func (s *scanner) ednFiller() bool {
	rest := s.src[s.pos:]
	switch {
	case rest[0] == ';':
		n := bytes.IndexAny(rest, "\r\n")
		if n < 0 {
			panic(errEnded)
		}
		s.pos += n
	case bytes.HasPrefix(rest, []byte("#_")):
		s.pos += 2
		mark := len(s.out)
		s.ednNested()
		s.out = s.out[:mark]
	default:
		return false
	}
	return true
}

// ednNested consumes the value after a prefix, which counts as nesting because prefixes can stack.
func (s *scanner) ednNested() {
	if s.depth++; s.depth > MaxDepth {
		s.tooDeep()
	}
	s.ednValue()
	s.depth--
}

func (s *scanner) ednValue() {
	switch c := s.ednPeek(); {
	case c-'0' <= 9:
		s.number()
	case c == ':':
		s.out = packed.AppendText(s.out, packed.Keyword, s.ednKeyword())
	case c == '[':
		s.closeList(s.ednElements(packed.List, ']'))
	case c == '(':
		s.closeList(s.ednElements(packed.List, ')'))
	case c == '{':
		s.ednMap()
	case c == '"':
		s.out = packed.AppendText(s.out, packed.String, s.text(true))
	case c == '#':
		s.ednDispatch()
	case c == '\\':
		s.pos++
		start := s.pos
		s.next()
		s.token()
		s.out = packed.AppendText(s.out, packed.String, s.src[start:s.pos])
	case (c == '-' || c == '+') && s.pos+1 < len(s.src) && s.src[s.pos+1]-'0' <= 9:
		s.number()
	default:
		s.ednSymbol()
	}
}

func (s *scanner) ednKeyword() []byte {
	s.pos++
	name := s.token()
	if len(name) == 0 {
		s.unexpected(`a keyword's name after ":"`)
	}
	return name
}

// ednElements consumes a collection up to its closing bracket, and returns its start in out.
func (s *scanner) ednElements(tag, closer byte) int {
	start := s.open(tag)
	for s.ednPeek() != closer {
		if !s.naturals(' ') {
			s.ednValue()
		}
	}
	return start
}

func (s *scanner) ednMap() {
	start := s.open(packed.Map)
	for s.ednPeek() != '}' {
		s.ednValue()
		switch {
		case s.ednPeek() != '}':
			s.ednValue()
		case s.lax:
			s.out = append(s.out, packed.Nil)
		default:
			s.fail("a map has a key without a value")
		}
	}
	s.closeSorted(start)
}

// ednDispatch consumes a form that begins with #. A tag is dropped, and its value kept.
func (s *scanner) ednDispatch() {
	s.pos++
	c := s.next()
	s.pos--
	switch c {
	case '{':
		s.closeSorted(s.ednElements(packed.Set, '}'))
	case '#':
		s.pos--
		s.out = packed.AppendText(s.out, packed.Number, s.ednSpecialNumber())
	case '\'':
		s.ednSymbol()
	default:
		s.token()
		s.ednNested()
	}
}

func (s *scanner) ednSpecialNumber() string {
	token := string(s.token())
	if token != "##NaN" && token != "##Inf" && token != "##-Inf" {
		s.fail("%.30q is not a number", token)
	}
	return token
}

// ednSymbol consumes a bare word. Any but nil, true and false is read as a keyword.
func (s *scanner) ednSymbol() {
	word := s.token()
	if string(word) == "nil" {
		s.out = append(s.out, packed.Nil)
		return
	}
	// Other languages' spellings of nil must not turn into a value that nobody wrote.
	switch strings.ToLower(string(word)) {
	case "":
		s.unexpected("a value")
	case "nil", "null", "none":
		s.out = append(s.out, packed.Nil)
	case "true":
		s.out = append(s.out, packed.True)
	case "false":
		s.out = append(s.out, packed.False)
	default:
		s.out = packed.AppendText(s.out, packed.Keyword, word)
	}
}
