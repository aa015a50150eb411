package hdfs

import (
	"cmp"
	"net"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/dredge/dredge/internal/base/fault"
	"github.com/dredge/dredge/internal/base/hadoopconf"
	"github.com/dredge/dredge/internal/base/kerberos"
)

const (
	userVariable  = "HADOOP_USER_NAME"
	defaultPort   = "8020"
	protectionKey = "hadoop.rpc.protection"
)

// settings is what the environment says about the cluster that a location's host names.
type settings struct {
	host, dir, user string
	login           *kerberos.Login
}

func settingsFor(host string) settings {
	s := settings{host: host, dir: hadoopconf.Dir(), user: os.Getenv(userVariable), login: kerberos.FromEnvironment()}
	if current, err := user.Current(); err == nil {
		s.user = cmp.Or(s.user, current.Username)
	}
	return s
}

// options says how to reach a cluster.
type options struct {
	hdfs.ClientOptions
	// login is nil without Kerberos. principal is that of the name nodes.
	login     *kerberos.Login
	principal string
	// leastProtection is the place in protections of the weakest that calls may have.
	leastProtection int
}

// protections are the values of protectionKey, in the order of kerberos.Layer.Strength.
var protections = []string{"authentication", "integrity", "privacy"}

// options reads the cluster's files afresh, so that a change to them needs no restart. With Kerberos on, it leaves the user empty.
func (s settings) options() (o options, _ error) {
	conf, err := hadoopconf.Load(s.dir)
	if err != nil {
		return o, fault.WithRemedy(fault.Usagef("%w", err), "Set HADOOP_CONF_DIR to the folder of the cluster's files")
	}
	o.ClientOptions = hdfs.ClientOptionsFromConf(map[string]string(conf))
	if o.Addresses, err = nameNodes(conf, s.host); err != nil {
		return o, err
	}
	if o.KerberosClient == nil {
		// As in Hadoop, the protection of data counts only with Kerberos.
		o.User, o.DataTransferProtection = s.user, ""
		if s.user == "" {
			return o, fault.Usagef("this process's user has no name, so set %s", userVariable)
		}
		return o, nil
	}
	o.KerberosClient, o.login = nil, s.login
	if o.principal = cmp.Or(conf["dfs.namenode.kerberos.principal."+s.host], conf["dfs.namenode.kerberos.principal"]); o.principal == "" {
		return o, fault.Usagef("the files in %s turn Kerberos on, but have no dfs.namenode.kerberos.principal", s.dir)
	}
	for n, name := range conf.List(protectionKey) {
		strength := slices.Index(protections, strings.ToLower(name))
		if strength < 0 {
			return o, fault.Usagef("%s has %q, but takes only %s", protectionKey, name, strings.Join(protections, ", "))
		}
		if n == 0 || strength < o.leastProtection {
			o.leastProtection = strength
		}
	}
	return o, nil
}

// nameNodes gives the addresses behind a host, which is a name service or a name node.
func nameNodes(conf hadoopconf.Conf, host string) (addresses []string, _ error) {
	const prefix = "dfs.namenode.rpc-address."
	for _, id := range conf.List("dfs.ha.namenodes." + host) {
		key := prefix + host + "." + id
		if conf[key] == "" {
			return nil, fault.Usagef("the name service %s has the name node %s, but %s is not set", host, id, key)
		}
		addresses = append(addresses, withPort(conf[key]))
	}
	if addresses == nil {
		addresses = []string{withPort(cmp.Or(conf[prefix+host], host))}
	}
	return addresses, nil
}

func withPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
	}
	return address
}
