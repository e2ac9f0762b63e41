package report

import (
	"fmt"
	"slices"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
)

// A sale is the events of one successful buy. Its read and write are commands to the store.
type sale struct{ read, write, done int }

// followResale tells a long oversold sale by the first item that was sold twice. The checker's
// evidence is the first sale beyond the stock, by when the store's count has long been wrong.
func (s *story) followResale() {
	if s.finding == nil || s.finding.Anomaly != checker.Oversold {
		return
	}
	sales := s.sales()
	if len(sales) <= fewSales {
		return
	}
	firstToRead := map[int64]sale{}
	for _, second := range sales {
		stock := s.Events[second.read].Value
		first, sold := firstToRead[stock]
		if !sold {
			firstToRead[stock] = second
			continue
		}
		f := *s.finding
		f.Clients = []string{s.client(first.done), s.client(second.done)}
		f.At, f.Culprit = s.recorded.Events[second.done].Time, second.read
		if s.at(first.read) > s.at(second.read) {
			f.Culprit = first.read
		}
		f.Evidence = []int{first.read, first.write, first.done, second.read, second.write, second.done}
		s.finding, s.clients, s.resale = &f, f.Clients, true
		f.Summary = fmt.Sprintf("%s and %s both read a stock of %d, and both sold that same item.", s.who(f.Clients[0]), s.who(f.Clients[1]), stock)
		return
	}
}

// afterItsSale reports whether an event is a buyer's going on, once the sale that the story follows is made.
func (s *story) afterItsSale(event int) bool {
	return s.resale && !slices.ContainsFunc(s.finding.Evidence, func(last int) bool { return s.client(last) == s.client(event) && event <= last })
}

// sales are in order of their end.
func (t *trace) sales() []sale {
	var sales []sale
	open := map[string]sale{}
	for i := range t.Events {
		e, d := &t.Events[i], t.detail(i)
		switch s, read := open[t.client(i)]; {
		case e.F == history.Command && d.Node == history.Store && d.Call == "read" && e.Type == history.OK:
			open[d.Client] = sale{read: i, write: none}
		case e.F == history.Command && d.Node == history.Store && d.Call == "write" && read:
			open[d.Client] = sale{read: s.read, write: i}
		case e.F == history.Buy && e.Type != history.Invoke:
			if delete(open, e.Process); read && s.write != none && e.Type == history.OK {
				sales = append(sales, sale{s.read, s.write, i})
			}
		}
	}
	return sales
}
