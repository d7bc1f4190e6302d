package core

// Handle is embedded in capq.Client. It lets capq's packages reach the inside
// of a client, while the public type has no method that is meant only for them.
type Handle struct{ client *Client }

// NewHandle returns a Handle on c.
func NewHandle(c *Client) Handle { return Handle{c} }

func (h Handle) inside() *Client { return h.client }

// Inside returns the inside of a capq.Client, or nil if it did not come from NewClient.
func Inside[Public interface{ inside() *Client }](c *Public) *Client {
	if c == nil {
		return nil
	}
	return (*c).inside()
}

// Sealed is an interface that only capq's own types satisfy, by embedding Seal.
type Sealed interface{ sealed() }

// Seal makes a type Sealed.
type Seal struct{}

func (Seal) sealed() {}
