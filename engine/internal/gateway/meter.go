package gateway

import (
	"cmp"
	"fmt"

	"github.com/galley/galley/engine/internal/prices"
	"github.com/galley/galley/engine/internal/wire"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// CheckLimit refuses a limit on cost, which the user knows by that name, if the model's price is unknown.
func (s *Service) CheckLimit(limit Limit, name string) error {
	if limit.Cost == 0 {
		return nil
	}
	return s.checkPrice(s.endpoint.Model, name)
}

func (s *Service) checkPrice(model, limit string) error {
	if _, known := s.priceOf(model); known || s.pricedByReply {
		return nil
	}
	return fmt.Errorf("%s needs the price of the model %.100q, which galley does not know: limit its tokens instead, "+
		"or set price in --model-params to %s",
		limit, model, priceForm)
}

// priceOf prefers the user's price for the user's model, and the table's for any other that an agent calls.
func (s *Service) priceOf(model string) (prices.Price, bool) {
	listed, known := prices.Lookup(model)
	if s.price != nil && (model == s.endpoint.Model || !known) {
		return *s.price, true
	}
	return listed, known
}

// costOf returns a call's dollars: by the user's price, or else by the reply's word, or else by the table.
func (s *Service) costOf(asked string, reply wire.Reply) (cost float64, known bool) {
	if s.price == nil {
		if reply.Cost != nil {
			return max(0, *reply.Cost), true
		}
		if served, listed := prices.Lookup(reply.Model); listed { // the name that was asked for may be an alias
			return served.Cost(reply.Usage), true
		}
	}
	price, known := s.priceOf(asked)
	return price.Cost(reply.Usage), known
}

// bytesPerToken is about right for English and for code.
const bytesPerToken = 4

// estimate fills in the tokens that a reply did not tell of. One that is cut short has told of its input at most.
func estimate(reply *wire.Reply, requestSize int64) {
	written := len(reply.Text) + len(reply.Reasoning)
	for _, call := range reply.Calls {
		written += len(call.Arguments)
	}
	reply.Usage.Input = cmp.Or(reply.Usage.Input, requestSize/bytesPerToken)
	reply.Usage.Output = max(reply.Usage.Output, int64(written/bytesPerToken))
}

// meter returns what a try took, whole or not. Under a limit, one that does not say is estimated, or it would be free.
func (s *Session) meter(c *call, reply *wire.Reply, whole bool) results.Usage {
	g := s.service.gateway
	if untold := reply.Usage == (wire.Usage{}) || !whole && reply.Usage.Output <= 1; untold {
		effect := "the totals are too low"
		if s.limited() {
			estimate(reply, c.body.size)
			g.shared.estimated.Store(true)
			effect = "the totals hold an estimate"
		}
		if s.clock.Err() == nil { // any turn that runs out of time may be in a call
			s.flag("usage_unknown", "a call ended with no word of the tokens that it took, so "+effect)
		}
	}
	cost, known := s.service.costOf(c.model, *reply)
	u := reply.Usage
	switch {
	case known:
	case s.costLimited() && whole:
		err := fmt.Errorf("a reply of the model's did not say what it cost, so no limit on cost can hold: "+
			"set the model's parameter price to %s", priceForm)
		g.giveUp(err)
		s.cut(&plan.Fault{Kind: plan.FaultModel, Err: err})
	case s.costLimited(): // it ended before it could say, so it is priced as the run's other tokens were
		spent := g.Spent()
		cost = float64(u.Input+u.Output) * spent.CostUSD / float64(max(1, spent.InputTokens+spent.OutputTokens))
	case whole:
		s.unpriced.Store(&c.model)
	}
	return results.Usage{
		InputTokens: u.Input, OutputTokens: u.Output, CachedTokens: u.Cached, CacheWriteTokens: u.CacheWrite,
		ReasoningTokens: u.Reasoning, CostUSD: cost,
	}
}

func (s *Session) limited() bool {
	return s.turn.Limit != (Limit{}) || s.service.gateway.opts.Cap != (Limit{})
}

func (s *Session) costLimited() bool {
	return s.turn.Limit.Cost > 0 || s.service.gateway.opts.Cap.Cost > 0
}
