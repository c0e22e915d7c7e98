package p

const base = 7
const limit = base

func Add(a, b int) int { return a + b + limit }

func Label(name string, n int) (string, bool) {
	return name + "!", n > 2 && name != "" // mutate4go:ignore comparison,equality -- only the sign matters
}

func Mul(a, b int) int { return a * b }

func Sub(a, b int) int { return (a - b) }

// mutate4go-manifest-begin
// {"version":2,"tested_at":"2027-01-05T19:00:53Z","functions":[
//
// {"id":"func/Add","name":"Add","line":6,"end_line":6,"hash":"d294791416251bfd03a81180e1beb775cd6d10e6a3744e0e1b7f5500e948474c","state":"clean","caught":2,"tests":["TestAdd"],"seal":"41f720a9ea2d797d"},
//
// {"id":"func/Label","name":"Label","line":8,"end_line":10,"hash":"79fe9bc9aee244f86d291b7d622c8252eae31aa91ec1b7a55d57f4ed62a5c79f","state":"clean","caught":1,"tests":["TestLabel"],"seal":"e577a2d8336454fa"},
//
// {"id":"func/Mul","name":"Mul","line":12,"end_line":12,"hash":"bc457ddeeedc70cf7238518010790b0c968087f505955a2007f2f569a60b1388","state":"accepted","caught":0},
//
// {"id":"func/Sub","name":"Sub","line":14,"end_line":14,"hash":"c952c2b74ece7c5869c6598be7c11770b510b158df79e3305f38297696a8171a","state":"open","caught":0}
//
// ]}
// mutate4go-manifest-end
