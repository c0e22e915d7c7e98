// Package tickets prices cinema tickets.
package tickets

// Price is 12 for an adult of 18 or more, and 6 for a child.
func Price(age int) int {
	if age >= 18 {
		return 12
	}
	return 6
}

// Total adds up the prices, and takes 5 off for a group of more than 3.
func Total(ages []int) (total int) {
	for _, age := range ages {
		total = total + Price(age)
	}
	if len(ages) > 3 {
		total = total - 5
	}
	return total
}
