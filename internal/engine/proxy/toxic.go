package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"

	"github.com/Shopify/toxiproxy/v2/toxics"
)

// A Toxic is one of toxiproxy's faults.
type Toxic struct {
	// Type is latency, timeout, reset_peer, slicer, bandwidth, slow_close or limit_data.
	Type string
	// Downstream aims it at replies rather than at requests.
	Downstream bool
	// Attributes have toxiproxy's names and units.
	Attributes map[string]any
}

func (t Toxic) stream() string {
	if t.Downstream {
		return "downstream"
	}
	return "upstream"
}

// build returns toxiproxy's implementation of t. It refuses attributes that
// toxiproxy would ignore, and values that would crash or hang it.
func (t Toxic) build() (*toxics.ToxicWrapper, error) {
	built := &toxics.ToxicWrapper{Type: t.Type}
	if t.Type == chainType || toxics.New(built) == nil {
		return nil, errors.New("toxiproxy has no such toxic")
	}
	attributes, err := json.Marshal(t.Attributes)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(attributes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(built.Toxic); err != nil {
		return nil, err
	}
	switch toxic := built.Toxic.(type) {
	case *toxics.SlicerToxic:
		if toxic.SizeVariation < 0 || toxic.SizeVariation >= toxic.AverageSize {
			return nil, errors.New("average_size must be above size_variation, which must not be negative")
		}
	case *toxics.BandwidthToxic:
		if toxic.Rate < 1 || toxic.Rate > math.MaxInt32 {
			return nil, errors.New("rate must be from 1 to 2147483647")
		}
	case *toxics.LatencyToxic:
		if toxic.Jitter > math.MaxInt32 {
			return nil, errors.New("jitter must be at most 2147483647")
		}
	}
	return built, nil
}
