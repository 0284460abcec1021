# Sourced by zkServer.sh and zkCli.sh, which set ZOOBINDIR. It takes a leading
# "--config DIR" off their arguments, and reads the files that Apache's scripts read.

if [[ $# -gt 1 && $1 == --config ]]; then
	ZOOCFGDIR=$2
	shift 2
fi
ZOOKEEPER_PREFIX=$(dirname "$ZOOBINDIR")
: "${ZOOCFGDIR:=$ZOOKEEPER_PREFIX/conf}"

# Warren takes its -D flags from the environment, so whatever these files set is exported.
set -a
if [[ -f $ZOOCFGDIR/zookeeper-env.sh ]]; then
	. "$ZOOCFGDIR/zookeeper-env.sh"
fi
if [[ -f $ZOOCFGDIR/java.env ]]; then
	. "$ZOOCFGDIR/java.env"
fi
set +a

: "${ZOOCFG:=zoo.cfg}" "${ZOO_LOG_DIR:=$ZOOKEEPER_PREFIX/logs}"
warren=$ZOOBINDIR/warren
