package app

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/yamlfile"
)

// An Outcome is what a buy's answer means. Its values are those of a history's buys.
type Outcome string

// The outcomes.
const (
	Sold     Outcome = "sold"
	SoldOut  Outcome = "sold-out"
	Busy     Outcome = "busy"
	Repeated Outcome = "done"
	Unknown  Outcome = ""
)

// NoAnswer is the Status of a buy that got none.
const NoAnswer = "no answer"

// A Reply is the answer to a buy.
type Reply struct {
	Outcome Outcome
	// Status may be recorded. Text quotes the application, and is only for a message to the user.
	Status, Text string
}

type meaning struct {
	outcome Outcome
	field   string
	answers []string
}

// meanings has sold before repeated, since many applications answer a repeat as they did the first time.
func (f *File) meanings() []meaning {
	return []meaning{{Sold, "sold", f.Sold}, {SoldOut, "sold-out", f.SoldOut}, {Busy, "busy", f.Busy}, {Repeated, "repeated", f.Repeated}}
}

// TellsRepeats reports whether a repeated order has an answer of its own. Otherwise "sold" may only echo the first answer.
func (f *File) TellsRepeats() bool {
	return len(f.Repeated) > 0 && !slices.ContainsFunc(f.Repeated, func(answer string) bool { return slices.Contains(f.Sold, answer) })
}

// statusOf reads one of an outcome's answers, if it is a status and not a field's value.
func (f *File) statusOf(listed string) (status int, isStatus bool) {
	number, marked := strings.CutPrefix(listed, "status ")
	status, err := strconv.Atoi(number)
	return status, err == nil && (marked || f.Buy.Field == "")
}

func (f *File) validateOutcomes() error {
	taken := map[string]string{}
	for _, m := range f.meanings() {
		for i, listed := range m.answers {
			var err error
			switch status, isStatus := f.statusOf(listed); {
			case !isStatus && f.Buy.Field == "":
				err = fmt.Errorf(`%.40q is not a status; to read the outcome from the body, give buy a "field"`, listed)
			case isStatus && f.Buy.Run == "" && (status < 100 || status > 599):
				err = fmt.Errorf("%d is not an HTTP status", status)
			case taken[listed] == "sold" && (m.outcome == SoldOut || m.outcome == Busy):
				err = fmt.Errorf("%.40s is listed under %s too", listed, taken[listed])
			}
			if err != nil {
				return yamlfile.At(fmt.Sprintf("%s.%d", m.field, i+1), err)
			}
			taken[listed] = m.field
		}
	}
	return nil
}

// outcome is what an answer means. One that may be either sold out or busy is taken for busy, which says less.
func (f *File) outcome(a answer) Outcome {
	value, hasField := field(a.body, f.Buy.Field)
	found := Unknown
	for _, m := range f.meanings() {
		for _, listed := range m.answers {
			status, isStatus := f.statusOf(listed)
			matches := isStatus && status == a.status || !isStatus && hasField && value == listed
			if matches && (found == Unknown || found == SoldOut && m.outcome == Busy) {
				found = m.outcome
			}
		}
	}
	return found
}

// Buy asks the copy for one of an item.
func (c *Copy) Buy(ctx context.Context, item, order string) Reply {
	a, err := c.do(ctx, c.file.Buy, values{"item": item, "order": order})
	if err != nil {
		return Reply{Status: NoAnswer, Text: NoAnswer + ": " + err.Error()}
	}
	return Reply{Outcome: c.file.outcome(a), Status: a.String(), Text: a.quoted()}
}

// Reset gives an item its stock.
func (c *Copy) Reset(ctx context.Context, item string, stock int64) error {
	_, err := c.succeed(ctx, "reset", c.file.Reset, values{"item": item, "stock": strconv.FormatInt(stock, 10)})
	return err
}

// Stock reads what is left of an item. The file must say how.
func (c *Copy) Stock(ctx context.Context, item string) (int64, error) {
	a, err := c.succeed(ctx, "stock", c.file.Stock, values{"item": item})
	if err != nil {
		return 0, err
	}
	text, found := field(a.body, c.file.Stock.Field)
	if !found {
		return 0, fmt.Errorf("the answer to stock has no field %q: %s", c.file.Stock.Field, a.quoted())
	}
	left, err := strconv.ParseFloat(strings.Trim(text, `"`), 64)
	if err != nil || left != math.Trunc(left) || math.Abs(left) > 1<<53 {
		return 0, fmt.Errorf(`the answer to stock is not a whole number (if it is JSON, give stock a "field"): %s`, a.quoted())
	}
	return int64(left), nil
}

func (c *Copy) succeed(ctx context.Context, name string, action *Action, v values) (answer, error) {
	a, err := c.do(ctx, action, v)
	switch {
	case err != nil:
		return a, fmt.Errorf("%s got no answer: %w", name, err)
	case !a.ok():
		return a, fmt.Errorf("%s failed with %s", name, a.quoted())
	}
	return a, nil
}
