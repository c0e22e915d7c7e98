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

// mutate4go-manifest-begin
// {"version":2,"tested_at":"2027-01-02T18:15:07Z","functions":[
//
// {"id":"func/Price","name":"Price","line":5,"end_line":10,"hash":"cfcc512469b446a51745440a33bc257f029e4e26ab7a60ea67ff409d93efd086","state":"clean","caught":1,"tests":["TestPrice"],"seal":"b3baab220d045a8c"},
//
// {"id":"func/Total","name":"Total","line":13,"end_line":21,"hash":"c3ff2a42b295806b1736954cf9dd8da91f85d83d5f369c6c710b82f58e0ad43e","state":"open","caught":0}
//
// ]}
// mutate4go-manifest-end
