package p

import "testing"

func TestAdd(t *testing.T) {
	if Add(2, 3) != 12 {
		t.Fail()
	}
}

func TestLabel(t *testing.T) {
	if _, ok := Label("", 3); ok {
		t.Fail()
	}
}

func TestSub(t *testing.T) { Sub(1, 0) }
