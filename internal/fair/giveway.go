package fair

import "sort"

// GiveWay returns how much each holding has to give up, so that they free at least the amount, or all that they have.
// The largest are cut down to a common level, first among tenants and lone subscriptions and then within each tenant.
// So one that holds little gives nothing.
func GiveWay(holdings []Holding, amount int64) []int64 {
	var members [][]int
	var totals []int64
	places := map[Owner]int{}
	for i, h := range holdings {
		place, known := places[h.Owner.top()]
		if !known {
			place, members, totals = len(members), append(members, nil), append(totals, 0)
			places[h.Owner.top()] = place
		}
		members[place] = append(members[place], i)
		totals[place] += h.Amount
	}
	cuts := make([]int64, len(holdings))
	for place, cut := range cutToLevel(totals, amount) {
		if cut == 0 {
			continue
		}
		amounts := make([]int64, len(members[place]))
		for j, i := range members[place] {
			amounts[j] = holdings[i].Amount
		}
		for j, its := range cutToLevel(amounts, cut) {
			cuts[members[place][j]] = its
		}
	}
	return cuts
}

// cutToLevel returns by how much each amount exceeds the highest level at which the excesses add up to wanted.
func cutToLevel(amounts []int64, wanted int64) []int64 {
	var highest int64
	for _, amount := range amounts {
		highest = max(highest, amount)
	}
	cuts := make([]int64, len(amounts))
	cutTo := func(level int64) (sum int64) {
		for i, amount := range amounts {
			cuts[i] = max(amount-level, 0)
			sum += cuts[i]
		}
		return sum
	}
	depth := sort.Search(int(highest), func(depth int) bool { return cutTo(highest-int64(depth)) >= wanted })
	cutTo(highest - int64(depth))
	return cuts
}
