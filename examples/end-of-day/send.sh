#!/bin/sh
# Stands in for the bank's partners: ./send.sh YYYYMMDD FEED...
set -eu
date=$1
shift
mkdir -p inbox
for feed; do
  case $feed in
    cards) printf 'A100,-20.00,GBP\nA200,-100.00,EUR\n' ;;
    loans) printf 'A300,15.00,GBP\n' ;;
    fx-main) printf 'EUR,0.85\nGBP,1\n' ;;
    fx-spare) printf 'EUR,0.86\nGBP,1\n' ;;
    cleared) printf 'settled\n' ;;
    *) echo "$feed is not one of cards, loans, fx-main, fx-spare and cleared" >&2; exit 2 ;;
  esac > "inbox/.part"
  mv inbox/.part "inbox/$feed-$date.csv"
done
