package tickets

import "testing"

func TestPrice(t *testing.T) {
	if Price(30) != 12 || Price(9) != 6 {
		t.Error("want 12 for an adult and 6 for a child")
	}
}

func TestTotal(t *testing.T) {
	if got := Total([]int{40, 35, 7}); got != 30 {
		t.Errorf("Total = %d, want 30", got)
	}
}
