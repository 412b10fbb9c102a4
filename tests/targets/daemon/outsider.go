// A client on Debian's Varlink library, which also parses the interfaces' descriptions.
//
//	outsider SOCKET                          prints the service and its interfaces
//	outsider SOCKET METHOD PARAMETERS [more] prints each reply
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/varlink/go/varlink"
	"github.com/varlink/go/varlink/idl"
)

var ctx = context.Background()
var out = json.NewEncoder(os.Stdout)

func check(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%T %v\n", err, err)
		os.Exit(1)
	}
}

func describe(connection *varlink.Connection) {
	var product, version string
	var names []string
	check(connection.GetInfo(ctx, nil, &product, &version, nil, &names))
	interfaces := map[string]*idl.IDL{}
	for _, name := range names {
		text, err := connection.GetInterfaceDescription(ctx, name)
		check(err)
		interfaces[name], err = idl.New(text)
		check(err)
	}
	check(out.Encode(map[string]any{"product": product, "version": version, "interfaces": interfaces}))
}

func call(connection *varlink.Connection, method string, parameters string, flags uint64) {
	receive, err := connection.Send(ctx, method, json.RawMessage(parameters), flags)
	check(err)
	for {
		var reply json.RawMessage
		flags, err := receive(ctx, &reply)
		check(err)
		check(out.Encode(reply))
		if flags&varlink.Continues == 0 {
			return
		}
	}
}

func main() {
	connection, err := varlink.NewConnection(ctx, "unix:"+os.Args[1])
	check(err)
	switch len(os.Args) {
	case 2:
		describe(connection)
	case 4:
		call(connection, os.Args[2], os.Args[3], 0)
	default:
		call(connection, os.Args[2], os.Args[3], varlink.More)
	}
}
