package main

import (
	"bytes"
	"net"
	"sync/atomic"
)

// A relay passes TCP through to a server, except that it holds the first script call back.
type relay struct {
	listener net.Listener
	server   string
	// cut says that the held request's sender loses its connection at once.
	cut    bool
	caught atomic.Bool
	// held gives a function that delivers the request and waits for the server's answer.
	held chan func() error
}

func newRelay(server string, cut bool) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener, server: server, cut: cut, held: make(chan func() error, 1)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(client)
		}
	}()
	return r, nil
}

func (r *relay) addr() string { return r.listener.Addr().String() }

func (r *relay) close() { _ = r.listener.Close() }

func (r *relay) carry(client net.Conn) {
	server, err := net.Dial("tcp", r.server)
	if err != nil {
		_ = client.Close()
		return
	}
	var holding atomic.Bool
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		each(server, func(reply []byte) bool {
			if holding.Load() {
				return false
			}
			_, err := client.Write(reply)
			return err == nil
		})
	}()
	each(client, func(request []byte) bool {
		if !bytes.Contains(request, []byte("evalsha")) || r.caught.Swap(true) {
			_, err := server.Write(request)
			return err == nil
		}
		if holding.Store(true); r.cut {
			_ = client.Close()
		}
		r.held <- func() error {
			_, err := server.Write(request)
			<-answered
			return err
		}
		return false
	})
}

// each hands over what arrives, until the connection ends or use returns false.
func each(conn net.Conn, use func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		if n, err := conn.Read(buffer); err != nil || !use(buffer[:n]) {
			return
		}
	}
}
