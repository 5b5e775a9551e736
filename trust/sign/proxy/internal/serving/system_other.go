//go:build !linux && !darwin

package serving

import (
	"math"
	"net"
)

func descriptorLimit() int { return math.MaxInt32 }

func limitUnsent(net.Conn) {}
